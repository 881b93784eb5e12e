#include <cmath>
#include <vector>

#include "datasets/image/augment/colour_ops.h"
#include "datasets/image/simd.h"

namespace phasor {
namespace {

constexpr int kPasses = 3;

/// A box filter with fractional weights on its two outermost pixels, so that `kPasses` passes have
/// the variance of a given Gaussian (Gwosdek et al. 2011).
struct Box {
  explicit Box(double deviation) {
    // In fp32, since Pillow's rounding decides ties.
    const auto variance = static_cast<float>(deviation * deviation / kPasses);
    const float whole = std::floor((std::sqrt((12 * variance) + 1) - 1) / 2);
    const float part = ((2 * whole) + 1) * ((whole * (whole + 1)) - (3 * variance)) /
                       (6 * (variance - ((whole + 1) * (whole + 1))));
    radius = static_cast<int64_t>(whole);
    inner = static_cast<uint32_t>(0x1p24F / ((2 * (whole + part)) + 1));
    outer = static_cast<uint32_t>(((1 << 24) - (((2 * radius) + 1) * inner)) / 2);
  }

  /// `at(offset)` points to the source values `offset` pixels away from the outputs.
  template <class At>
  void apply(const At& at, std::vector<uint16_t>& sums, uint8_t* to) const {
    const int64_t count = std::ssize(sums);
    uint16_t* sum = sums.data();
    for_each_lane(count, [sum, from = at(0)](int64_t i) { sum[i] = from[i]; });
    for (int64_t offset = 1; offset <= radius; ++offset) {
      for_each_lane(count, [sum, before = at(-offset), after = at(offset)](int64_t i) {
        sum[i] += before[i] + after[i];
      });
    }
    for_each_lane(
        count, [sum, to, before = at(-radius - 1), after = at(radius + 1), box = *this](int64_t i) {
          to[i] = static_cast<uint8_t>(
              ((box.inner * sum[i]) + (box.outer * (before[i] + after[i])) + (1 << 23)) >> 24);
        });
  }

  int64_t radius;
  uint32_t inner, outer;
};

}  // namespace

void gaussian_blur(Image& image, double deviation) {
  const Box box(std::min(deviation, 100.0));  // Wider sums would overflow.
  const int64_t rows = image.size().rows;
  const int64_t border = 3 * (box.radius + 1);
  std::vector<uint16_t> sums(image.row_bytes());
  std::vector<uint8_t> line(image.row_bytes() + (2 * border));
  for (int64_t y = 0; y < rows; ++y) {
    uint8_t* row = image.row(y);
    for (int pass = 0; pass < kPasses; ++pass) {
      std::copy_n(row, image.row_bytes(), &line[border]);
      for (int64_t i = 0; i < border; ++i) {
        line[i] = row[i % 3];
        line[border + image.row_bytes() + i] = row[image.row_bytes() - 3 + (i % 3)];
      }
      box.apply([&](int64_t offset) { return &line[border + (3 * offset)]; }, sums, row);
    }
  }
  Image other(image.size());
  for (int pass = 0; pass < kPasses; ++pass) {
    for (int64_t y = 0; y < rows; ++y) {
      box.apply(
          [&](int64_t offset) { return image.row(std::clamp<int64_t>(y + offset, 0, rows - 1)); },
          sums, other.row(y));
    }
    std::swap(image, other);
  }
}

}  // namespace phasor
