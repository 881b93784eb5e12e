#include "datasets/image/augment/options.h"

namespace phasor {

void ImageOptions::declare_pixels(Keys& keys) {
  keys.add("data.image_size", image_size, "The side in pixels, or [height, width]")
      .known_as({"img_size", "input_size", "resolution", "crop_size"})
      .between(1, kMaxResolution)
      .takes_single = true;
  keys.add("data.mean", mean, "Subtracted from red, green and blue, on a scale of 0 to 1")
      .inherited()
      .between(0, 1)
      .takes_single = true;
  keys.add("data.std", deviation, "What they are then divided by")
      .inherited()
      .between(1e-3, 1e3)
      .takes_single = true;
  keys.add("data.interpolation", interpolation, "Pillow's filter for resizing and warping")
      .one_of({"bicubic", "bilinear"});
}

void ImageOptions::declare(Keys& keys) {
  declare_pixels(keys);
  keys.add("eval.crop", eval_crop,
           "Keep the image's shape and take its middle, or squash all of it")
      .scores()
      .one_of({"center", "squash"});
  keys.add("eval.crop_ratio", eval_crop_ratio,
           "The share of the shorter side that the middle spans")
      .scores()
      .known_as({"crop_pct"})
      .between(0.1, 1);
}

void ImageOptions::check(const Config& config) const {
  if (image_size.empty() || image_size.size() > 2)
    config.refuse("data.image_size", "is neither one side nor [height, width]");
  for (const auto& [key, values] :
       {std::pair{"data.mean", &mean}, std::pair{"data.std", &deviation}}) {
    if (values->size() != 1 && values->size() != 3)
      config.refuse(key, "is neither one number nor three");
  }
}

ops::PixelStatistics ImageOptions::statistics() const {
  const auto three = [](const std::vector<double>& values) {
    return std::array{values.front(), values[values.size() / 2], values.back()};
  };
  return {three(mean), three(deviation)};
}

void AugmentOptions::declare(Keys& keys) {
  keys.add("augment.repeats", repeats, "Differently augmented copies of each image, close together")
      .known_as({"aug_repeats", "repeated_aug"})
      .between(1, 64);
  keys.add("augment.crop", crop,
           "A random part, resized; a random shift within a black border; or the middle")
      .one_of({"resized", "padded", "none"});
  keys.add("augment.scale", scale, "The least and the most of the area that a resized crop takes")
      .only_if(R"(augment.crop = "resized")", [this] { return crop == "resized"; })
      .above(0)
      .at_most(1);
  keys.add("augment.ratio", ratio,
           "Its least and most width over height, against that of data.image_size")
      .only_if(R"(augment.crop = "resized")", [this] { return crop == "resized"; })
      .between(0.01, 100);
  keys.add("augment.padding", padding, "The border of a padded crop, in pixels")
      .only_if(R"(augment.crop = "padded")", [this] { return crop == "padded"; })
      .between(0, kMaxResolution);
  keys.add("augment.flip", flip, "The chance of swapping left and right")
      .known_as({"hflip"})
      .between(0, 1);
  keys.add("augment.three_augment", three_augment,
           "One of grey, solarise and blur, as in DeiT-III");
  keys.add("augment.rand_augment", rand_augment,
           "Operations of RandAugment, each done with a chance of a half")
      .between(0, 16);
  keys.add("augment.rand_magnitude", rand_magnitude, "Their mean strength")
      .only_if("augment.rand_augment", [this] { return rand_augment > 0; })
      .between(0, 10);
  keys.add("augment.rand_deviation", rand_deviation, "Its standard deviation")
      .only_if("augment.rand_augment", [this] { return rand_augment > 0; })
      .between(0, 10);
  keys.add("augment.colour_jitter", colour_jitter,
           "The most that brightness, contrast and saturation change by")
      .known_as({"color_jitter"})
      .between(0, 1);
  keys.add("augment.erase", erase, "The chance of replacing a rectangle with noise")
      .known_as({"reprob", "random_erasing"})
      .between(0, 1);
  keys.add("augment.mixup", mixup, "Mixup's alpha; 0 for none").between(0, 1000);
  keys.add("augment.cutmix", cutmix,
           "CutMix's alpha; 0 for none. With both, each has half of the pairs")
      .between(0, 1000);
  keys.add("augment.mix_probability", mix_probability, "The chance that a pair is mixed")
      .only_if("augment.mixup or augment.cutmix", [this] { return mixup > 0 || cutmix > 0; })
      .between(0, 1);
}

void AugmentOptions::check(const Config& config) const {
  for (const auto& [key, range] :
       {std::pair{"augment.scale", &scale}, std::pair{"augment.ratio", &ratio}}) {
    if (range->size() != 2 || range->front() > range->back())
      config.refuse(key, "is not [least, most]");
  }
}

}  // namespace phasor
