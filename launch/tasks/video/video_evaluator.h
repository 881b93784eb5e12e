#pragma once

#include "launch/tasks/video/benchmarks.h"
#include "launch/tasks/video/video_samples.h"
#include "launch/trainer/task/evaluation.h"

namespace phasor {

/// The loss and accuracy on a split, and the benchmarks that the config names.
class VideoEvaluator final : public Evaluator {
 public:
  VideoEvaluator(const RunConfig& config, const VideoModel& model,
                 std::shared_ptr<const Chat> chat);

  /// Without this call, only the benchmarks are scored.
  void score_split(std::shared_ptr<const VideoSamples> samples, std::string split) {
    samples_ = std::move(samples);
    split_ = std::move(split);
  }
  int64_t records() const {
    return split_.empty() ? 0
                          : std::min(own_.eval.records, samples_->data().value().records(split_));
  }
  bool has_benchmarks() const { return !benchmarks_.empty() || needle_; }

  Json checksums() const override;
  int64_t default_micro_batch(const Hardware& hardware) const override;
  uint64_t peak_bytes(const Hardware& hardware, const Evaluation& evaluation) const override;
  bool is_slow() const override { return has_benchmarks(); }
  Json evaluate(const Evaluation& evaluation, const Communicator& ranks) const override;

 private:
  Json score_at_frames(const std::string& split, int64_t frames, EvalLoop loop,
                       const Communicator& ranks) const;
  Json evaluate_validation(const Evaluation& evaluation, const Communicator& ranks) const;

  const RunConfig& config_;
  const VideoSettings& own_;
  const VideoModel& model_;
  std::shared_ptr<const Chat> chat_;
  std::vector<BenchmarkRun> benchmarks_;
  std::optional<NeedleSearch> needle_;
  std::shared_ptr<const VideoSamples> samples_;
  std::string split_;
};

inline ImageModel::Keeps keeps_of(bool recomputes) {
  return recomputes ? ImageModel::Keeps::Inputs : ImageModel::Keeps::Activations;
}

/// `loss` and `tokens`; `accuracy` and `questions`, in all and by `kinds`. A record is right if
/// each of the assistant's tokens is the likeliest. `valid_accuracy` is the same for the
/// `valid_questions` that have `rival_tokens`, when only those compete.
Json score_records(const VideoModel& model, const ConversationSamples& samples,
                   const EvalLoop& loop, const Communicator& ranks);

/// How the text after a record's one video spreads its attention over `frames` and over the cells
/// of a frame. It is empty if the loop has no such record.
Json measure_attention(const VideoModel& model, int64_t frames, EvalLoop loop,
                       const Communicator& ranks);

/// What the output projection takes for each target of a batch that has any, [targets, width].
at::Tensor hidden_of_targets(const VideoModel& model, const Batch& batch, Pass& pass,
                             const Mode& mode = {});

}  // namespace phasor
