#pragma once

#include "datasets/image/dense/scene_dataset.h"
#include "datasets/image/dense/scene_options.h"

namespace phasor {

/// A training sample. Its mask or its objects are in the pixels of its image.
struct DenseSample {
  Image image;
  Mask mask;
  std::vector<SceneObject> objects;
};

/// Scale jitter, a crop of at most `data.image_size`, a flip and photometric distortion.
DenseSample augmented_for_segmentation(const SceneRecord& record, const SceneOptions& options,
                                       RandomKey key);

/// DETR's multi-scale augmentation. Boxes are cut to the image, and crowds are left out.
DenseSample augmented_for_detection(const SceneRecord& record, const SceneOptions& options,
                                    RandomKey key);

}  // namespace phasor
