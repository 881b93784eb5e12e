#include <cmath>
#include <numbers>
#include <vector>

#include "datasets/image/geometry.h"
#include "datasets/image/simd.h"

namespace phasor {
namespace {

/// Red, green, blue and a spare lane.
using Pixel = float __attribute__((vector_size(16)));
using WholePixel = int32_t __attribute__((vector_size(16)));

constexpr int64_t kBorder = 2;

/// The pixels as floats, with the edges repeated `kBorder` times on each side.
std::vector<Pixel> bordered(const Image& image) {
  const auto [rows, columns] = image.size();
  const int64_t width = columns + (2 * kBorder);
  std::vector<Pixel> pixels((rows + (2 * kBorder)) * width);
  ops::vector_loop(-kBorder, rows + kBorder, [&](int64_t y) {
    const uint8_t* from = image.row(std::clamp<int64_t>(y, 0, rows - 1));
    Pixel* to = &pixels[((y + kBorder) * width) + kBorder];
    for (int64_t x = 0; x < columns; ++x, from += 3)
      to[x] = __builtin_convertvector((WholePixel{from[0], from[1], from[2], from[3]}), Pixel);
    std::fill_n(to - kBorder, kBorder, to[0]);
    std::fill_n(to + columns, kBorder, to[columns - 1]);
  });
  return pixels;
}

/// The weights of the pixels at -1, 0, 1 and 2 for a point at `t`. Pillow's warps take a sharper
/// cubic (a = -1) than its resizing.
PHASOR_SHARED Pixel weights_at(float t, Filter filter) {
  if (filter == Filter::Bilinear) return Pixel{0, 1, 0, 0} + (t * Pixel{0, -1, 1, 0});
  return Pixel{0, 1, 0, 0} +
         (t * (Pixel{-1, 0, 1, 0} + (t * (Pixel{2, -2, 1, -1} + (t * Pixel{-1, 1, -1, 1})))));
}

}  // namespace

Image mirrored(const Image& image) {
  const auto [rows, columns] = image.size();
  Image result(image.size());
  for (int64_t y = 0; y < rows; ++y) {
    const uint8_t* from = image.row(y) + (3 * columns);
    // The fourth byte is overwritten by the next pixel, or falls in the slack.
    for (uint8_t *to = result.row(y), *end = result.row(y + 1); to < end; to += 3)
      std::memcpy(to, from -= 3, 4);
  }
  return result;
}

Image warp(const Image& image, const std::array<double, 6>& map, Filter filter, Colour fill) {
  // Pillow cuts off fractions, and fp32 may fall just short of a whole number.
  constexpr float kRounding = 1e-3F;
  const std::vector<Pixel> source = bordered(image);
  Image result(image.size());
  ops::vector_loop(0, image.size().rows, [&](int64_t y) {
    const auto [a, b, c, d, e, f] = map;
    const auto [rows, columns] = image.size();
    const int64_t width = columns + (2 * kBorder);
    const Pixel* pixels = source.data();
    uint8_t* to = result.row(y);
    const double middle = static_cast<double>(y) + 0.5;
    for (int64_t x = 0; x < columns; ++x, to += 3) {
      const double across = (a * (static_cast<double>(x) + 0.5)) + (b * middle) + c;
      const double down = (d * (static_cast<double>(x) + 0.5)) + (e * middle) + f;
      if (across < 0 || across >= static_cast<double>(columns) || down < 0 ||
          down >= static_cast<double>(rows)) {
        std::memcpy(to, fill.data(), 3);
        continue;
      }
      // The first of the 4 by 4 pixels, counted from the border.
      const double left = std::floor(across + 0.5);
      const double top = std::floor(down + 0.5);
      const Pixel by_column = weights_at(static_cast<float>(across + 0.5 - left), filter);
      const Pixel by_row = weights_at(static_cast<float>(down + 0.5 - top), filter);
      const Pixel* near = pixels + (static_cast<int64_t>(top) * width) + static_cast<int64_t>(left);
      Pixel sum = Pixel{} + kRounding;
      for (int row = 0; row < 4; ++row, near += width) {
        sum += by_row[row] * ((by_column[0] * near[0]) + (by_column[1] * near[1]) +
                              (by_column[2] * near[2]) + (by_column[3] * near[3]));
      }
      WholePixel whole = __builtin_convertvector(sum, WholePixel);
      whole = whole < 0 ? 0 : whole > 255 ? 255 : whole;
      for (int channel = 0; channel < 3; ++channel)
        to[channel] = static_cast<uint8_t>(whole[channel]);
    }
  });
  return result;
}

Image rotated(const Image& image, double degrees, Filter filter, Colour fill) {
  const double cosine = std::cos(degrees * std::numbers::pi / 180);
  const double sine = std::sin(degrees * std::numbers::pi / 180);
  const double x = static_cast<double>(image.size().columns) / 2;
  const double y = static_cast<double>(image.size().rows) / 2;
  return warp(
      image,
      {cosine, -sine, x - (cosine * x) + (sine * y), sine, cosine, y - (sine * x) - (cosine * y)},
      filter, fill);
}

}  // namespace phasor
