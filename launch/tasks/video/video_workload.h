#pragma once

#include "launch/tasks/video/video_tests.h"

namespace phasor {

class VideoWorkload final : public Workload {
 public:
  explicit VideoWorkload(const RunConfig& config);
  VideoWorkload(const RunConfig& config, const StoredModel& stored);

  /// It refers to this workload.
  Responder responder() const { return {*model_, chat_, own_.images}; }

  Model& model() const override { return *model_; }
  std::string data_fingerprint() const override { return data_ ? data_->fingerprint() : ""; }
  Splits splits() const override { return data_ ? data_->splits() : Splits(); }
  std::shared_ptr<SampleSource> training_samples() const override {
    return samples("train", INT64_MAX, own_.frames, /*shuffles=*/false);
  }
  void move_data(const fs::path& copy) override { data_.emplace(copy); }
  std::unique_ptr<Task> objective() const override;
  int64_t default_micro_batch(const Hardware& hardware) const override;
  uint64_t activation_bytes(const Hardware& hardware, int64_t micro_batch) const override;
  uint64_t sample_bytes() const override;
  uint64_t evaluation_bytes(const Hardware& hardware, int64_t micro_batch,
                            Evaluation::Occasion occasion) const override;
  Json describe() const override;
  void label(Checkpoint& checkpoint) const override;
  std::set<std::string> check_start(const StoredModel& stored, const Config& theirs) const override;
  std::vector<PretrainedPart> pretrained_parts() const override;
  bool evaluates() const override { return eval_records() > 0; }
  bool ends_slowly() const override { return tests_ && tests_->any(); }
  Json open_evaluation(const StoredModel& stored) override;
  Json evaluate(const Evaluation& evaluation, const Communicator& ranks) const override;
  Merit merit() const override;

 private:
  /// A tokenizer's definition, and the chat format that goes with it.
  struct Words {
    std::string tokenizer;
    ChatOptions chat;
  };

  VideoWorkload(const RunConfig& config, const Words& words);
  static Words words_for(const RunConfig& config);

  void open_data();
  void survey_data();
  std::shared_ptr<ConversationSamples> samples(const std::string& split, int64_t most,
                                               int64_t frames, bool shuffles) const;
  int64_t eval_records() const {
    return split_.empty() ? 0 : std::min(own_.eval.records, data_.value().records(split_));
  }
  /// The most tokens of a record, with room for one video of so many frames.
  int64_t length_at(int64_t frames) const {
    return own_.sequence_length +
           (std::max<int64_t>(0, frames - own_.frames) * model_->cells().area());
  }
  uint64_t frame_bytes() const { return 3 * own_.images.size().area(); }
  /// Of a pass over a micro-batch of such records that is larger than most.
  uint64_t pass_bytes(const Hardware& hardware, const SampleSurvey& records, int64_t micro_batch,
                      ImageModel::Keeps keeps) const;
  Json score_at_frames(const std::string& split, int64_t frames, Tour tour,
                       const Communicator& ranks) const;
  Json evaluate_held_out(const Evaluation& evaluation, const Communicator& ranks) const;

  const RunConfig& config_;
  const VideoSettings& own_;
  std::string tokenizer_;
  Chat chat_;
  std::unique_ptr<VideoModel> model_;
  std::optional<ConversationDataset> data_;
  std::string split_;
  SampleSurvey survey_;
  std::optional<VideoTests> tests_;
};

}  // namespace phasor
