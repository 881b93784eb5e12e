#include "datasets/image/dense/scene_options.h"

#include <fmt/format.h>

#include <cmath>

namespace phasor {

SceneOptions::SceneOptions(bool detects)
    : detects(detects),
      images{.image_size = {detects ? 800 : 512}, .interpolation = "bilinear"},
      long_ratio(detects ? 1.66625 : 4),
      scale{detects ? 0.6 : 0.5, detects ? 1.0 : 2.0},
      photometric(detects ? 0 : 0.5) {}

void SceneOptions::declare(Keys& keys) {
  images.declare_pixels(keys);
  keys.at("data.image_size").help =
      detects
          ? "The shorter side that images are resized to"
          : "A training crop's side, or [height, width]; images are resized to its shorter side";
  keys.add("data.long_ratio", long_ratio,
           "An image is made smaller where its longer side would be more than so many times that")
      .between(1, 16);
  keys.add("augment.scale", scale,
           "The least and the most that a training image's sides are multiplied by")
      .between(0.05, 8);
  if (detects) {
    keys.add("augment.crop", crop, "The chance of taking a random part first").between(0, 1);
  } else {
    keys.add("augment.most_of_one_class", most_of_one_class,
             "A crop is drawn again, up to ten times, while one class has this share of it; 1 "
             "takes any")
        .between(0, 1);
  }
  keys.add("augment.flip", flip, "The chance of swapping left and right").between(0, 1);
  keys.add("augment.photometric", photometric,
           "The chance of each change: brightness, contrast, saturation and hue")
      .between(0, 1);
}

void SceneOptions::check(const Config& config) const {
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

Extent SceneOptions::fitted(Extent size, double side, double longest) {
  const auto [shorter, longer] = std::minmax(size.rows, size.columns);
  const double factor =
      std::min(side / static_cast<double>(shorter), longest / static_cast<double>(longer));
  const auto scaled = [&](int64_t own) {
    return std::max<int64_t>(1, std::llround(factor * static_cast<double>(own)));
  };
  return {scaled(size.rows), scaled(size.columns)};
}

}  // namespace phasor
