#include "datasets/image/dense/options.h"

#include <fmt/format.h>

#include <cmath>

namespace phasor {

DenseImageOptions::DenseImageOptions(bool detects)
    : detects(detects),
      images{.image_size = {detects ? 800 : 512}, .interpolation = "bilinear"},
      long_ratio(detects ? 1.66625 : 4),
      scale{detects ? 0.6 : 0.5, detects ? 1.0 : 2.0},
      photometric(detects ? 0 : 0.5) {}

void DenseImageOptions::declare(Keys& keys) {
  images.declare_pixels(keys);
  keys.at("data.image_size").help =
      detects ? "Image resolution: the shorter side after resizing"
              : "Crop size in pixels, or [height, width]; its shorter side is the base resolution";
  keys.add("data.long_ratio", long_ratio,
           "Limit on the longer side after resizing (max_size), as a multiple of the shorter"
           " side's target")
      .between(1, 16);
  keys.add("augment.scale", scale,
           "Scale jitter: [min, max] factor on the resolution of a training image")
      .between(0.05, 8);
  if (detects) {
    keys.add("augment.crop", crop, "Probability of a random crop before resizing, as in DETR")
        .between(0, 1);
  } else {
    keys.add("augment.most_of_one_class", most_of_one_class,
             "Redraw a crop, up to ten times, while one class covers this fraction "
             "(cat_max_ratio); 1 turns it off")
        .between(0, 1);
  }
  keys.add("augment.flip", flip, "Probability of a horizontal flip").between(0, 1);
  keys.add("augment.photometric", photometric,
           "Photometric distortion: probability of each of brightness, contrast, saturation "
           "and hue")
      .between(0, 1);
}

void DenseImageOptions::check(const Config& config) const {
  images.check(config);
  if (detects && images.image_size.size() > 1)
    config.refuse("data.image_size",
                  "must be one number, the shorter side: detection keeps an image's shape");
  if (scale.size() != 2 || scale.front() > scale.back())
    config.refuse("augment.scale", "is not [least, most]");
  if (static_cast<double>(side()) * scale.back() > kMaxResolution)
    config.refuse("augment.scale",
                  fmt::format("makes a shorter side of more than {} pixels", kMaxResolution));
}

Extent DenseImageOptions::fitted(Extent size, double side, double longest) {
  const auto [shorter, longer] = std::minmax(size.rows, size.columns);
  const double factor =
      std::min(side / static_cast<double>(shorter), longest / static_cast<double>(longer));
  const auto scaled = [&](int64_t own) {
    return std::max<int64_t>(1, std::llround(factor * static_cast<double>(own)));
  };
  return {scaled(size.rows), scaled(size.columns)};
}

}  // namespace phasor
