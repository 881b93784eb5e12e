#pragma once

#include "datasets/image/dense/dense_dataset.h"
#include "datasets/image/dense/options.h"
#include "platform/train/batch.h"

/// Batches of annotated images. Their `pixels` are uint8 [samples, rows, columns, 3], padded with
/// the mean colour, and their `masks` uint8 [samples, rows, columns], padded with `kIgnoredLabel`.
///
/// For detection the host has, all int64 but the boxes: `sizes` [samples, 2] without the padding,
/// `positions` and `objects` [samples], and of all objects in turn `labels` and fp32 `boxes`
/// [objects, 4], each a centre's x and y, a width and a height as shares of its image.
namespace phasor {

/// The parts of batching that depend on the model.
struct DenseBatchHooks {
  /// The size that it pads an image to.
  std::function<Extent(Extent)> padded;
  std::function<int64_t(Extent)> tokens;
  /// Adds the model's own tensors to a finished batch. May be empty.
  std::function<void(Batch&)> complete;
};

/// They count `images`, `tokens` and `objects`. All that is random in a sample depends on `seed`
/// and its position alone. Having no image is a UserError.
std::shared_ptr<SampleSource> dense_training_samples(const DenseDataset& data,
                                                     const DenseImageOptions& options,
                                                     uint64_t seed, DenseBatchHooks use);

/// To be loaded one at a time. In place of `pixels` there are
/// `pixels.0`, `pixels.1`, ..., with each of `sides` as the shorter one. A mask keeps its size, and
/// so does `sizes`. The host also has the `index`.
std::shared_ptr<SampleSource> dense_evaluation_samples(const DenseEvalSet& items,
                                                       const DenseImageOptions& options,
                                                       std::vector<double> sides);

}  // namespace phasor
