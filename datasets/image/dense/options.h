#pragma once

#include "datasets/image/augment/options.h"

namespace phasor {

/// How the images of segmentation or detection are sized and augmented.
struct DenseImageOptions {
  /// With the defaults of that task.
  explicit DenseImageOptions(bool detects);

  bool detects;
  ImageOptions images;
  double long_ratio;
  std::vector<double> scale;
  double flip = 0.5;
  double photometric;
  double most_of_one_class = 0.75;  ///< Segmentation's.
  double crop = 0.5;                ///< Detection's.

  void declare(Keys& keys);
  void check(const Config& config) const;

  /// The shorter side of `data.image_size`.
  int64_t side() const { return std::min(images.size().rows, images.size().columns); }
  /// `size` scaled to have `side` as its shorter side, or less if the other would pass `longest`.
  static Extent fitted(Extent size, double side, double longest);
  Extent fitted(Extent size, double side) const { return fitted(size, side, side * long_ratio); }
};

}  // namespace phasor
