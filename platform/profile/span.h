#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <typeinfo>

namespace at {
class Tensor;
}  // namespace at

/// Annotations that tell a `Recorder` what the time is spent on. Without a recorder, each costs a
/// load and a branch.
namespace phasor::profile {

/// Where spans nest, the later part wins: a matmul within an encoding counts as `Encoding`, but one
/// within the loss as `Matmuls`.
enum class Part : uint8_t {
  Host,
  OtherOps,
  Activations,
  Norms,
  Loss,
  Matmuls,
  Attention,
  Encoding,
  Optimizer,
  Data,
  Ranks
};

inline constexpr std::array<std::string_view, 11> kPartNames{
    "host",      "other_ops", "activations", "norms", "loss", "products",
    "attention", "encoding",  "optimizer",   "data",  "ranks"};

/// `Step` holds the others, and keeps the time that they leave.
enum class Phase : uint8_t { Step, Forward, Backward, Update };

inline constexpr std::array<std::string_view, 4> kPhaseNames{"other", "forward", "backward",
                                                             "update"};

inline std::string_view name_of(Part part) { return kPartNames.at(static_cast<size_t>(part)); }
inline std::string_view name_of(Phase phase) { return kPhaseNames.at(static_cast<size_t>(phase)); }

class Recorder;

/// This thread's recorder, or null.
inline constinit thread_local Recorder* thread_recorder = nullptr;

enum class Result : uint8_t { Written, Accumulated };

/// Counts the time for which it lives, and that of the autograd nodes made meanwhile.
class Span {
 public:
  /// `name` is a literal.
  Span(const char* name, Part part) {
    if (thread_recorder != nullptr) open(name, part);
  }
  /// Nothing is recorded outside a span of `Phase::Step`.
  explicit Span(Phase phase) {
    if (thread_recorder != nullptr) open(phase);
  }
  /// A kernel, by the type of its arguments. Its part follows from the table in kinds.cpp.
  explicit Span(const std::type_info& arguments) {
    if (thread_recorder != nullptr) open(arguments);
  }
  /// The matmul of `left` [m, k] by `right` [k, n], which may be batched.
  Span(const at::Tensor& left, const at::Tensor& right, Result result = Result::Written) {
    if (thread_recorder != nullptr) open(left, right, result);
  }
  Span(const Span&) = delete;
  Span& operator=(const Span&) = delete;
  ~Span() {
    if (is_open_) close();
  }

 private:
  void open(const char* name, Part part);
  void open(Phase phase);
  void open(const std::type_info& arguments);
  void open(const at::Tensor& left, const at::Tensor& right, Result result);
  static void close() noexcept;

  bool is_open_ = false;
};

/// Work on a background thread. It shows in the trace, and does not count towards a step.
class SideSpan {
 public:
  /// Both names are literals.
  SideSpan(const char* thread, const char* name, Part part);
  SideSpan(const SideSpan&) = delete;
  SideSpan& operator=(const SideSpan&) = delete;
  ~SideSpan();

 private:
  const char* thread_;
  const char* name_;
  Part part_;
  int64_t begin_ = 0;
};

}  // namespace phasor::profile
