#pragma once

#include <array>

#include "datasets/image/classification/image_dataset.h"
#include "encodings/core/pass.h"
#include "launch/tasks/image/image_settings.h"
#include "launch/trainer/config/run_config.h"
#include "launch/trainer/task/metrics.h"
#include "models/vision/image_model.h"

namespace phasor {

/// Accuracy and attention at each resolution; docs/images.md gives the protocol and the fields.
class ImageEvaluator final : public Evaluator {
 public:
  /// `classes` has the model's class for each of the data's, or -1, and the model chooses among
  /// these alone. It is empty if they are the same.
  ImageEvaluator(const RunConfig& config, const ImageModel& model,
                 std::shared_ptr<const ImageDataset> data, std::string split,
                 std::vector<int64_t> classes = {})
      : config_(config),
        own_(config.of<ImageSettings>()),
        model_(model),
        data_(std::move(data)),
        split_(std::move(split)),
        classes_(std::move(classes)) {}

  int64_t count() const {
    return split_.empty() ? 0 : std::min(own_.eval.images, data_->images(split_));
  }

  Json checksums() const override { return {{"data", data_->fingerprint()}}; }

  int64_t default_micro_batch(const Hardware& hardware) const override;
  uint64_t peak_bytes(const Hardware& hardware, const Evaluation& evaluation) const override;
  Json evaluate(const Evaluation& evaluation, const Communicator& ranks) const override;

 private:
  Json accuracy_at(Extent size, const Evaluation& evaluation, const Communicator& ranks) const;
  Json attention_at(Extent size, const Evaluation& evaluation, const Communicator& ranks) const;
  bool visit(Extent size, int64_t images, const Evaluation& evaluation, const at::Tensor& totals,
             const AttentionWatcher& watcher, const Communicator& ranks,
             const std::function<void(const Batch&, const at::Tensor& logits)>& take) const;

  const RunConfig& config_;
  const ImageSettings& own_;
  const ImageModel& model_;
  std::shared_ptr<const ImageDataset> data_;
  std::string split_;
  std::vector<int64_t> classes_;
};

/// Takes what an `AttentionWatcher` is shown, and returns the `kAttentionMeasures`, fp32 [4]: means
/// over the batch, the heads and the queries of the image.
///
/// - The distance in tokens to the keys of the image, weighted by the attention that they get.
/// - The entropy of the attention over all keys, in nats.
/// - For queries and for keys, the correlation of neighbouring channels within each half of a head,
///   taken as a ring: near 0 for noise, and near 1 for a smooth curve.
at::Tensor measure_attention(const Tokens& tokens, const ops::QueryKey& projected,
                             const at::Tensor& weights);

/// The loss of each sample, from its fp32 `logits` and its labels in `batch`. The binary one is the
/// mean over the classes.
at::Tensor image_losses(const at::Tensor& logits, const Batch& batch,
                        const ImageLossOptions& options);

}  // namespace phasor
