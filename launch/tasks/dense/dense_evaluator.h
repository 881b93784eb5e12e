#pragma once

#include "launch/tasks/dense/dense_model.h"
#include "launch/trainer/config/run_config.h"

namespace phasor {

/// Scores a split one image at a time, at each of `eval.resolutions`.
class DenseEvaluator final : public Evaluator {
 public:
  DenseEvaluator(const RunConfig& config, const DenseModel& model,
                 std::shared_ptr<const DenseDataset> data, std::string split)
      : config_(config),
        own_(config.of<DenseSettings>()),
        model_(model),
        data_(std::move(data)),
        split_(std::move(split)) {}

  int64_t count() const {
    return split_.empty() ? 0 : std::min(own_.eval.images, data_->images(split_));
  }

  Json checksums() const override { return {{"data", data_->fingerprint()}}; }
  int64_t default_micro_batch(const Hardware& /*hardware*/) const override { return 1; }
  uint64_t peak_bytes(const Hardware& hardware, const Evaluation& evaluation) const override;
  bool is_slow() const override { return model_.scores_slowly(); }
  Json evaluate(const Evaluation& evaluation, const Communicator& ranks) const override;

 private:
  std::vector<int64_t> resolutions_on(Evaluation::Occasion occasion) const;
  Json score_at(int64_t resolution, const Evaluation& evaluation, const DenseEvalSet& eval_set,
                Predictions& predictions, const Communicator& ranks) const;

  const RunConfig& config_;
  const DenseSettings& own_;
  const DenseModel& model_;
  std::shared_ptr<const DenseDataset> data_;
  std::string split_;
};

}  // namespace phasor
