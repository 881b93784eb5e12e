#pragma once

#include <deque>
#include <exception>
#include <typeindex>

#include "platform/profile/clock.h"
#include "platform/profile/kinds.h"
#include "platform/profile/recording.h"

namespace phasor::profile {

/// Records the steps of the thread that makes it, for as long as it lives: spans, ATen's ops and
/// autograd's nodes. Meanwhile backward runs on that thread, also on a GPU. A process has one at a
/// time.
///
/// Each start or end of a span sets a mark. The time from one mark to the next goes to the
/// innermost span, so the parts add up to the step, however many events the trace leaves out.
class Recorder {
 public:
  /// Steps are named from `first_step` on. The trace keeps the first `most_events`.
  Recorder(c10::Device device, int64_t first_step, size_t most_events);
  ~Recorder();

  /// To be called once, between steps. Waits for the device.
  Recording finish();

 private:
  friend class Span;
  static constexpr size_t kUntraced = -1;

  /// An open span.
  struct Frame {
    Phase phase = Phase::Step;
    Part part = Part::Host;
    Tally* tally = nullptr;  ///< Of the op or matmul that this is, or lies within.
    bool in_matmul = false;
    size_t event = kUntraced;
  };

  struct Mark {
    Frame before;  ///< What the time since the last mark was for.
    size_t opens = kUntraced;
    bool closes = false;
    bool starts_step = false;
  };

  /// The autograd nodes from this sequence number on were made for this part.
  struct Origin {
    int64_t first_node;
    Part part;
  };

  /// Each returns whether it has opened a span.
  bool open(std::string_view name, Part part);
  bool open(Phase phase);
  bool open_op(const Kind& kind);
  bool open_matmul(std::string_view name, const MatmulShape& shape);
  bool open_function(const at::RecordFunction& function);
  void close() noexcept;

  Frame nested(Part part) const;
  void push(Frame frame, std::string_view name, const MatmulShape* shape = nullptr);
  void note_origin();
  void attribute_node(int64_t number);
  void set_mark(const Mark& mark);
  void read_marks(size_t left);

  Recording recording_;
  DeviceClock clock_;
  int64_t first_step_;
  size_t most_events_;
  std::vector<Frame> frames_;
  std::deque<Mark> marks_;
  int64_t last_mark_ = 0;
  std::vector<Origin> origins_;
  std::map<std::string, Kind, std::less<>> functions_;
  std::map<std::type_index, Kind> kernels_;
  std::array<at::CallbackHandle, 2> callbacks_{};
  bool had_autograd_threads_;
  std::exception_ptr failure_;  // of the device, in a destructor
};

/// From now on, the process keeps the first `most_events` of its `SideSpan`s.
void watch_side_threads(size_t most_events);

/// Ends that, and adds them to the recording.
void collect_side_threads(Recording& recording);

}  // namespace phasor::profile
