#pragma once

#include "launch/tasks/video/benchmark_run.h"
#include "launch/tasks/video/needle.h"
#include "launch/trainer/config/run_config.h"

namespace phasor {

/// The benchmarks and the needle test that a config names.
class VideoTests {
 public:
  explicit VideoTests(const RunConfig& config);

  bool any() const { return !benchmarks_.empty() || needle_; }
  /// By test.
  Json fingerprints() const;

  /// `result` with `benchmarks` and `needle`. Null if paused. Collective.
  Json added_to(Json result, Responder responder, const Evaluation& evaluation,
                const Communicator& ranks) const;

 private:
  const RunConfig& config_;
  std::vector<BenchmarkRun> benchmarks_;
  std::optional<NeedleSearch> needle_;
};

}  // namespace phasor
