#include "datasets/image/augment/options.h"

namespace phasor {

void ImageOptions::declare_pixels(Keys& keys) {
  keys.add("data.image_size", image_size,
           "Image resolution in pixels: one side, or [height, width]")
      .known_as({"img_size", "input_size", "resolution", "crop_size"})
      .between(1, kMaxResolution)
      .takes_single = true;
  keys.add("data.mean", mean, "Normalisation mean of red, green and blue, on a scale of 0 to 1")
      .inherited()
      .between(0, 1)
      .takes_single = true;
  keys.add("data.std", deviation, "Normalisation standard deviation of red, green and blue")
      .inherited()
      .between(1e-3, 1e3)
      .takes_single = true;
  keys.add("data.interpolation", interpolation,
           "Interpolation for resizing and warping, as in Pillow")
      .one_of({"bicubic", "bilinear"});
}

void ImageOptions::declare(Keys& keys) {
  declare_pixels(keys);
  keys.add("eval.crop", eval_crop,
           "Evaluation transform: resize and center crop, or squash the whole image")
      .scores()
      .one_of({"center", "squash"});
  keys.add("eval.crop_ratio", eval_crop_ratio,
           "Fraction of the shorter side that the center crop keeps (timm's crop_pct)")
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
  keys.add("augment.repeats", repeats,
           "Repeated augmentation: differently augmented copies of each image")
      .known_as({"aug_repeats", "repeated_aug"})
      .between(1, 64);
  keys.add("augment.crop", crop,
           "Training crop: RandomResizedCrop, RandomCrop with zero padding, or a center crop")
      .one_of({"resized", "padded", "none"});
  keys.add("augment.scale", scale,
           "RandomResizedCrop's scale: [min, max] fraction of the image's area")
      .only_if(R"(augment.crop = "resized")", [this] { return crop == "resized"; })
      .above(0)
      .at_most(1);
  keys.add("augment.ratio", ratio,
           "RandomResizedCrop's aspect ratio: [min, max], relative to that of "
           "data.image_size")
      .only_if(R"(augment.crop = "resized")", [this] { return crop == "resized"; })
      .between(0.01, 100);
  keys.add("augment.padding", padding, "RandomCrop's padding, in pixels")
      .only_if(R"(augment.crop = "padded")", [this] { return crop == "padded"; })
      .between(0, kMaxResolution);
  keys.add("augment.flip", flip, "Probability of a horizontal flip")
      .known_as({"hflip"})
      .between(0, 1);
  keys.add("augment.three_augment", three_augment,
           "DeiT III's 3-Augment: one of grayscale, solarize and Gaussian blur");
  keys.add("augment.rand_augment", rand_augment,
           "Number of RandAugment operations, each applied with probability 0.5")
      .between(0, 16);
  keys.add("augment.rand_magnitude", rand_magnitude, "RandAugment's mean magnitude, from 0 to 10")
      .only_if("augment.rand_augment", [this] { return rand_augment > 0; })
      .between(0, 10);
  keys.add("augment.rand_deviation", rand_deviation,
           "Standard deviation of RandAugment's magnitude (timm's mstd)")
      .only_if("augment.rand_augment", [this] { return rand_augment > 0; })
      .between(0, 10);
  keys.add("augment.colour_jitter", colour_jitter,
           "ColorJitter's strength for brightness, contrast and saturation")
      .known_as({"color_jitter"})
      .between(0, 1);
  keys.add("augment.erase", erase,
           "Probability of random erasing, which fills a rectangle with noise")
      .known_as({"reprob", "random_erasing"})
      .between(0, 1);
  keys.add("augment.mixup", mixup, "Mixup alpha; 0 turns it off").between(0, 1000);
  keys.add("augment.cutmix", cutmix,
           "CutMix alpha; 0 turns it off. With Mixup, each gets half of the pairs")
      .between(0, 1000);
  keys.add("augment.mix_probability", mix_probability,
           "Probability that Mixup or CutMix is applied to a pair of images")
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
