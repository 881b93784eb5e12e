#pragma once

#include "datasets/image/geometry.h"
#include "platform/config/config.h"
#include "platform/ops/patches/patches.h"

namespace phasor {

/// A model's preprocessing: resolution, normalisation and the evaluation crop.
struct ImageOptions {
  std::vector<int64_t> image_size{224};
  std::vector<double> mean{0.485, 0.456, 0.406};
  std::vector<double> deviation{0.229, 0.224, 0.225};
  std::string interpolation = "bicubic";
  std::string eval_crop = "center";
  double eval_crop_ratio = 0.875;

  void declare(Keys& keys);
  /// Only the keys of `data`.
  void declare_pixels(Keys& keys);
  void check(const Config& config) const;

  Extent size() const { return {image_size.front(), image_size.back()}; }
  Filter filter() const { return interpolation == "bicubic" ? Filter::Bicubic : Filter::Bilinear; }
  ops::PixelStatistics statistics() const;
};

inline constexpr int64_t kMaxResolution = 8192;

/// Data augmentation for classification, applied in the order of the fields.
struct AugmentOptions {
  int64_t repeats = 1;
  std::string crop = "resized";
  std::vector<double> scale{0.08, 1};
  std::vector<double> ratio{3.0 / 4, 4.0 / 3};
  int64_t padding = 4;
  double flip = 0.5;
  bool three_augment = false;
  int64_t rand_augment = 0;
  double rand_magnitude = 9;
  double rand_deviation = 0.5;
  double colour_jitter = 0;
  double erase = 0;
  double mixup = 0;
  double cutmix = 0;
  double mix_probability = 1;

  void declare(Keys& keys);
  void check(const Config& config) const;

  bool mixes() const { return (mixup > 0 || cutmix > 0) && mix_probability > 0; }
};

}  // namespace phasor
