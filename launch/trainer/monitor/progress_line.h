#pragma once

#include <cstdint>

#include "launch/trainer/monitor/pace.h"
#include "platform/core/stopwatch.h"

namespace phasor {

/// Step, loss, speed, utilisation, time waiting for data and time left, on stderr.
class ProgressLine {
 public:
  ProgressLine(double flops_per_token, double peak_flops, SpeedUnit unit);
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine();

  /// Takes every step. A terminal is redrawn a few times a second; anything else gets a plain
  /// line on `logged` steps, at most every few seconds, and on the last step.
  void update(const StepReport& report, bool logged);

 private:
  double flops_per_token_;
  double peak_flops_;
  SpeedUnit unit_;
  int64_t steps_ = 0;
  bool shown_ = false;
  Pace recent_;
  Stopwatch since_shown_;
  Stopwatch since_first_step_;
};

}  // namespace phasor
