#pragma once

#include "datasets/image/dense/dense_dataset.h"
#include "datasets/image/dense/options.h"

namespace phasor {

/// A training sample. Its mask or its objects are in the pixels of its image.
struct DenseSample {
  Image image;
  Mask mask;
  std::vector<ObjectAnnotation> objects;
};

/// Scale jitter, a crop of at most `data.image_size`, a flip and photometric distortion.
DenseSample augmented_for_segmentation(const AnnotatedImage& record,
                                       const DenseImageOptions& options, RandomKey key);

/// DETR's multi-scale augmentation. Boxes are cut to the image, and crowds are left out.
DenseSample augmented_for_detection(const AnnotatedImage& record, const DenseImageOptions& options,
                                    RandomKey key);

}  // namespace phasor
