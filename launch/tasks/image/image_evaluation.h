#pragma once

#include "datasets/image/classification/image_dataset.h"
#include "launch/tasks/image/image_settings.h"
#include "models/vision/image_model.h"

namespace phasor {

/// Scores validation images; docs/images.md gives the protocol and the fields.
struct ImageScorer {
  const ImageModel& model;
  const ImageDataset& data;
  const ImageSettings& settings;
  const Evaluation& evaluation;  ///< With a micro-batch.
  std::string split;
  /// The model's class for each of the data's, or -1; empty if they are the same. The model chooses
  /// among these alone.
  const std::vector<int64_t>& classes;
  int workers;
  const Communicator& ranks;

  /// Null if paused. Collective.
  Json operator()() const;

 private:
  Json accuracy_at(Extent size) const;
  Json attention_at(Extent size) const;
  bool visit(Extent size, int64_t images, int64_t micro_batch, const at::Tensor& totals,
             const AttentionWatcher& watcher,
             const std::function<void(const Batch&, const at::Tensor& logits)>& take) const;
};

/// How many images of `size` hold about as many tokens as `micro_batch` of the training size, but
/// no more images: a smaller one has as many windows, and a GPU limits those.
int64_t micro_batch_at(const ImageModel& model, Extent size, int64_t micro_batch);

std::set<int64_t> resolutions_on(Evaluation::Occasion occasion, const ImageSettings& settings,
                                 const ImageModel& model);

}  // namespace phasor
