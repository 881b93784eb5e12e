#pragma once

#include "datasets/image/dense/scene_dataset.h"
#include "datasets/image/dense/scene_options.h"
#include "platform/train/batch.h"

/// Batches of scenes. Their `pixels` are uint8 [samples, rows, columns, 3], filled up with the mean
/// colour, and their `masks` uint8 [samples, rows, columns], filled up with `kIgnoredLabel`.
///
/// For detection the host has, all int64 but the boxes: `sizes` [samples, 2] without the filling,
/// `positions` and `objects` [samples], and of all objects in turn `labels` and fp32 `boxes`
/// [objects, 4], each a centre's x and y, a width and a height as shares of its image.
namespace phasor {

/// What a model makes of the samples.
struct SceneUse {
  /// The size that it fills an image up to.
  std::function<Extent(Extent)> padded;
  std::function<int64_t(Extent)> tokens;
  /// Adds to a batch that is otherwise whole. May be empty.
  std::function<void(Batch&)> complete;
};

/// They count `images`, `tokens` and `objects`. All that is random in a sample depends on `seed`
/// and its position alone. Having no image is a UserError.
std::shared_ptr<SampleSource> training_scenes(const SceneDataset& data, const SceneOptions& options,
                                              uint64_t seed, SceneUse use);

/// To be loaded one at a time. In place of `pixels` there are
/// `pixels.0`, `pixels.1`, ..., with each of `sides` as the shorter one. A mask keeps its size, and
/// so does `sizes`. The host also has the `index`.
std::shared_ptr<SampleSource> validation_scenes(const ValidationScenes& scenes,
                                                const SceneOptions& options,
                                                std::vector<double> sides);

}  // namespace phasor
