#include "datasets/image/dense/drawing.h"

#include <cmath>

#include "datasets/image/augment/photometric.h"
#include "platform/train/batch.h"

namespace phasor {

Colour class_colour(int64_t label) {
  // The golden angle keeps classes that are close in number far apart in hue.
  constexpr double kGoldenAngle = 137.508;
  Image pixel({1, 1});
  std::ranges::copy(label % 2 == 0 ? Colour{255, 40, 40} : Colour{210, 0, 0}, pixel.row(0));
  adjust_colour(pixel, 1, static_cast<double>(label) * kGoldenAngle);
  return {pixel.row(0)[0], pixel.row(0)[1], pixel.row(0)[2]};
}

void draw_mask(Image& image, std::span<const uint8_t> labels) {
  std::vector<Colour> colours(kIgnoredLabel + 1);
  for (int64_t label = 0; label < kIgnoredLabel; ++label) colours[label] = class_colour(label);
  const std::span<uint8_t> bytes = image.bytes();
  for (size_t i = 0; i < bytes.size(); ++i)
    bytes[i] = static_cast<uint8_t>(((2 * bytes[i]) + (3 * colours[labels[i / 3]].at(i % 3))) / 5);
}

void draw_box(Image& image, const Box& box, int64_t label) {
  const Extent size = image.size();
  const auto within = [](double edge, int64_t side) {
    return std::llround(std::clamp(edge, 0.0, static_cast<double>(side)));
  };
  const int64_t left = within(box.left, size.columns);
  const int64_t right = within(box.left + box.width, size.columns);
  const int64_t top = within(box.top, size.rows);
  const int64_t bottom = within(box.top + box.height, size.rows);
  const int64_t line = 1 + (std::max(size.rows, size.columns) / 256);
  const Colour colour = class_colour(label);
  for (int64_t y = top; y < bottom; ++y) {
    for (int64_t x = left; x < right; ++x) {
      if (std::min({y - top, bottom - 1 - y, x - left, right - 1 - x}) < line)
        std::ranges::copy(colour, image.row(y) + (3 * x));
    }
  }
}

Image side_by_side(const Image& left, const Image& right) {
  constexpr int64_t kGap = 4;
  Image both({left.size().rows, (2 * left.size().columns) + kGap});
  std::ranges::fill(both.bytes(), 255);
  for (int64_t y = 0; y < both.size().rows; ++y) {
    std::copy_n(left.row(y), left.row_bytes(), both.row(y));
    std::copy_n(right.row(y), right.row_bytes(), both.row(y) + left.row_bytes() + (3 * kGap));
  }
  return both;
}

}  // namespace phasor
