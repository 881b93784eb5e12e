#pragma once

#include <cstdint>

#include "launch/trainer/monitor/event_log.h"
#include "launch/trainer/monitor/metrics_log.h"
#include "launch/trainer/monitor/pace.h"
#include "launch/trainer/monitor/progress_line.h"
#include "platform/core/json.h"
#include "platform/train/observer.h"

namespace phasor {

struct MonitorOptions {
  fs::path run;
  int64_t resumed_step = 0;
  int64_t log_every = 10;  ///< 0 logs only the last step.
  double flops_per_token = 0;
  /// Of the whole job. 0 is unknown: then the achieved FLOP/s stand in place of a percentage.
  double peak_flops = 0;
  SpeedUnit unit;
};

/// What users watch: RUN/metrics.jsonl, TensorBoard events in RUN/tensorboard, and the progress
/// line. Only the root rank has one.
class Monitor : public StepObserver {
 public:
  /// Drops what an earlier job logged after `resumed_step`, so that each step stands once.
  explicit Monitor(const MonitorOptions& options);

  Verdict after_step(const StepReport& report) override;

  /// Logs {"step", "eval"}. Numbers outside arrays go to TensorBoard as eval/a/b. A step that
  /// already has an evaluation keeps it.
  void evaluated(int64_t step, const Json& eval);

  /// The next line of metrics reports this time.
  void waited_for_checkpoint(double seconds) { checkpoint_seconds_ += seconds; }

  /// Puts the logs on disk, and throws if it cannot do so for the metrics. Any thread may call it.
  void sync();

 private:
  void log_step(const StepReport& report);

  MonitorOptions options_;
  MetricsLog metrics_;
  EventLog events_;
  ProgressLine progress_;
  Pace since_logged_;
  double checkpoint_seconds_ = 0;
};

}  // namespace phasor
