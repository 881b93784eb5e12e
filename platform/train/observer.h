#pragma once

#include <cmath>
#include <cstdint>
#include <map>
#include <string>

namespace phasor {

/// One finished optimizer step. Counts and losses are global, and equal on all ranks.
struct StepReport {
  int64_t step = 0;  ///< From 1.
  int64_t total_steps = 0;
  int64_t position = 0;  ///< Samples consumed so far: the loader's whole state.
  int64_t skips = 0;     ///< Steps so far that were skipped, with this one.
  double loss = 0;       ///< The sum of the terms.
  std::map<std::string, double> terms;
  double learning_rate = 0;
  double gradient_norm = 0;  ///< Before clipping.
  int64_t tokens = 0;
  double seconds = 0;            ///< This rank's time for the step, without observers.
  double data_wait_seconds = 0;  ///< The part of it spent waiting for data.

  /// A skipped step has consumed its samples, and changed no weight.
  bool is_skipped() const { return !std::isfinite(gradient_norm); }
  bool is_last() const { return step == total_steps; }
};

enum class Verdict : uint8_t { Continue, Stop, Diverged };

/// A callback after each step. It runs on every rank, and may make collective calls.
class StepObserver {
 public:
  virtual ~StepObserver() = default;
  /// All ranks must return the same verdict.
  virtual Verdict after_step(const StepReport& report) = 0;
};

}  // namespace phasor
