#include "datasets/image/augment/photometric.h"

#include <array>
#include <cmath>

namespace phasor {
namespace {

void scale_and_shift(Image& image, double factor, double shift) {
  if (factor == 1 && shift == 0) return;
  std::array<uint8_t, 256> table{};
  for (size_t value = 0; value < table.size(); ++value)
    table.at(value) =
        static_cast<uint8_t>(std::clamp((static_cast<double>(value) * factor) + shift, 0.0, 255.0));
  for (uint8_t& value : image.bytes()) value = table.at(value);
}

}  // namespace

void adjust_colour(Image& image, double saturation, double hue_degrees) {
  if (saturation == 1 && hue_degrees == 0) return;
  // Hues are in units of 60 degrees.
  const auto shift = static_cast<float>(std::remainder(hue_degrees / 60, 6));
  const auto factor = static_cast<float>(saturation);
  const std::span<uint8_t> bytes = image.bytes();
  for (size_t at = 0; at < bytes.size(); at += 3) {
    const float red = bytes[at];
    const float green = bytes[at + 1];
    const float blue = bytes[at + 2];
    const float value = std::max({red, green, blue});
    const float range = value - std::min({red, green, blue});
    if (range == 0) continue;
    const float hue = shift + (value == red     ? (green - blue) / range
                               : value == green ? 2 + ((blue - red) / range)
                                                : 4 + ((red - green) / range));
    const float chroma = std::min(range * factor, value);
    for (size_t channel = 0; channel < 3; ++channel) {
      const float apart = std::abs(hue - static_cast<float>(2 * channel));
      const float distance = std::min(apart, std::abs(6 - apart));
      bytes[at + channel] =
          static_cast<uint8_t>(std::lrint(value - (chroma * std::clamp(distance - 1, 0.0F, 1.0F))));
    }
  }
}

void distort_photometrically(Image& image, double chance, RandomStream draws) {
  const auto drawn = [&](double usual, double reach) {
    return draws.chance(chance) ? draws.uniform(usual - reach, usual + reach) : usual;
  };
  const double brightness = drawn(0, 32);
  const double contrast = drawn(1, 0.5);
  const double saturation = drawn(1, 0.5);
  const double hue = drawn(0, 36);
  const bool contrast_first = draws.chance(0.5);
  scale_and_shift(image, 1, brightness);
  if (contrast_first) scale_and_shift(image, contrast, 0);
  adjust_colour(image, saturation, hue);
  if (!contrast_first) scale_and_shift(image, contrast, 0);
}

}  // namespace phasor
