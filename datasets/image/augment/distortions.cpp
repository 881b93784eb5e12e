#include "datasets/image/augment/distortions.h"

#include <cmath>

#include "datasets/image/augment/colour_ops.h"
#include "datasets/image/augment/random_stream.h"

namespace phasor {
namespace {

using Strength = RandOperation::Strength;

int steps(const Strength& by, int most) { return static_cast<int>(by.level * most); }

template <void (*kAdjust)(Image&, double)>
void enhance(Image& image, const Strength& by) {
  kAdjust(image, 1 + (0.9 * by.sign * by.level));
}

/// Changes one entry of the identity affine matrix: by up to 0.3 for a shear, and by up to 0.45 of
/// the side for a translation.
template <size_t kEntry>
void skew(Image& image, const Strength& by) {
  const double most =
      kEntry % 3 != 2
          ? 0.3
          : 0.45 * static_cast<double>(kEntry == 2 ? image.size().columns : image.size().rows);
  std::array<double, 6> map{1, 0, 0, 0, 1, 0};
  map[kEntry] = most * by.sign * by.level;
  image = warp(image, map, by.filter, by.fill);
}

constexpr std::array<RandOperation, 15> kRandOperations{{
    {"AutoContrast", [](Image& image, const Strength&) { autocontrast(image); }},
    {"Equalize", [](Image& image, const Strength&) { equalize(image); }},
    {"Invert", [](Image& image, const Strength&) { solarize(image, 0); }},
    {"Rotate",
     [](Image& image, const Strength& by) {
       image = rotated(image, 30 * by.sign * by.level, by.filter, by.fill);
     }},
    {"PosterizeIncreasing",
     [](Image& image, const Strength& by) { posterize(image, 4 - steps(by, 4)); }},
    {"SolarizeIncreasing",
     [](Image& image, const Strength& by) { solarize(image, 256 - steps(by, 256)); }},
    {"SolarizeAdd", [](Image& image, const Strength& by) { solarize_add(image, steps(by, 110)); }},
    {"ColorIncreasing", enhance<adjust_saturation>},
    {"ContrastIncreasing", enhance<adjust_contrast>},
    {"BrightnessIncreasing", enhance<adjust_brightness>},
    {"SharpnessIncreasing", enhance<adjust_sharpness>},
    {"ShearX", skew<1>},
    {"ShearY", skew<3>},
    {"TranslateXRel", skew<2>},
    {"TranslateYRel", skew<5>},
}};

void three_augment(Image& image, RandomStream draws) {
  const int64_t choice = draws.below(3);
  if (choice == 0) adjust_saturation(image, 0);
  if (choice == 1) solarize(image, 128);
  if (choice == 2) gaussian_blur(image, draws.uniform(0.1, 2));
}

void rand_augment(Image& image, const ImageOptions& options, const AugmentOptions& augment,
                  RandomStream draws) {
  Colour fill{};
  std::ranges::transform(options.statistics().mean, fill.begin(),
                         [](double mean) { return static_cast<uint8_t>(std::lround(255 * mean)); });
  for (int64_t i = 0; i < augment.rand_augment; ++i) {
    const RandOperation& operation = kRandOperations.at(draws.below(kRandOperations.size()));
    if (!draws.chance(0.5)) continue;
    const double magnitude =
        std::clamp(augment.rand_magnitude + (augment.rand_deviation * draws.normal()), 0.0, 10.0);
    operation.apply(image,
                    {magnitude / 10, draws.chance(0.5) ? 1.0 : -1.0, options.filter(), fill});
  }
}

void jitter_colours(Image& image, double most, RandomStream draws) {
  std::array adjustments{adjust_brightness, adjust_contrast, adjust_saturation};
  for (int64_t i = 0; i < 3; ++i) {
    std::swap(adjustments.at(i), adjustments.at(i + draws.below(3 - i)));
    adjustments.at(i)(image, draws.uniform(1 - most, 1 + most));
  }
}

}  // namespace

std::span<const RandOperation> rand_operations() { return kRandOperations; }

void distort(Image& image, const ImageOptions& options, const AugmentOptions& augment,
             RandomKey key) {
  if (RandomStream(key.with("flip")).chance(augment.flip)) image = mirrored(image);
  if (augment.three_augment) three_augment(image, RandomStream(key.with("three")));
  if (augment.rand_augment > 0)
    rand_augment(image, options, augment, RandomStream(key.with("rand")));
  if (augment.colour_jitter > 0)
    jitter_colours(image, augment.colour_jitter, RandomStream(key.with("jitter")));
}

}  // namespace phasor
