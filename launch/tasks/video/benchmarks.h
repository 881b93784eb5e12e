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
  Json score(const ReplyContext& context) const;

 private:
  using Questions = std::vector<const VideoQuestion*>;

  std::vector<Questions> unanswered_by_clip(const Replies& replies) const;
  Frames frames_for(const Questions& questions, const Responder& responder) const;
  Reply reply_to(const VideoQuestion& question, const VisualTokens& visual, const Frames& frames,
                 Responder& responder) const;
  void check_missing(const std::vector<std::string>& reasons) const;

  const VideoSettings& settings_;
  const Config& config_;
  std::shared_ptr<const VideoBenchmark> benchmark_;
  std::vector<std::string> missing_;
};

/// V-NIAH (Zhang et al. 2024, arXiv 2406.16852): one image stands among the first frames of a long
/// video, and a question asks about it.
class NeedleSearch {
 public:
  /// Reads the needles, and checks that the haystack is long enough.
  NeedleSearch(const NeedleOptions& options, const Config& config);

  /// Of the needles and the haystack.
  const std::string& fingerprint() const { return fingerprint_; }

  /// Null if paused. Collective.
  Json score(const ReplyContext& context) const;

 private:
  struct Needle {
    fs::path image;
    std::string question;
    std::string answer;
  };
  struct Trial {
    int64_t frames;
    int64_t place;
    size_t needle;

    std::string id() const { return fmt::format("{}/{}/{}", frames, place, needle); }
    auto operator<=>(const Trial&) const = default;
  };

  static Trial trial_at(int64_t frames, double depth, size_t needle);
  void read_needles(Checksum& checksum);
  at::Tensor see_haystack(const Responder& responder, int64_t frames) const;
  bool finds(const Trial& trial, const at::Tensor& haystack, Responder& responder) const;

  const NeedleOptions& options_;
  std::vector<Needle> needles_;
  std::string fingerprint_;
};

}  // namespace phasor
