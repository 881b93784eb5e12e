#pragma once

#include "datasets/video/benchmarks/benchmark.h"
#include "launch/tasks/video/reply_store.h"
#include "launch/tasks/video/video_settings.h"

namespace phasor {

/// Has a model answer one benchmark.
class BenchmarkRun {
 public:
  /// Refuses more missing videos than `eval.max_missing`.
  BenchmarkRun(const std::string& name, const fs::path& path, const VideoSettings& settings,
               const Config& config);

  const VideoBenchmark& benchmark() const { return *benchmark_; }

  /// Its score, with the `settings` and the name of the file of `replies`. Null if paused.
  /// Collective.
  Json score(const Examination& exam) const;

 private:
  using Questions = std::vector<const VideoQuestion*>;

  std::vector<Questions> unanswered_by_clip(const Replies& replies) const;
  Frames frames_for(const Questions& questions, const Responder& responder) const;
  Reply reply_to(const VideoQuestion& question, const Sight& sight, const Frames& frames,
                 Responder& responder) const;
  void check_missing(const std::vector<std::string>& reasons) const;

  const VideoSettings& settings_;
  const Config& config_;
  std::shared_ptr<const VideoBenchmark> benchmark_;
  std::vector<std::string> missing_;
};

}  // namespace phasor
