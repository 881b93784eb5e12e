#include <array>
#include <cmath>
#include <numeric>

#include "datasets/image/augment/colour_ops.h"
#include "datasets/image/simd.h"

namespace phasor {
namespace {

constexpr int kBlendBits = 20;

/// base + factor * (value - base), in fixed point.
struct Blend {
  explicit Blend(double factor)
      : weight(static_cast<int32_t>(std::lround(std::min(factor, 6.0) * (1 << kBlendBits)))) {}
  uint8_t operator()(int32_t base, int32_t value) const {
    return to_byte(base + ((weight * (value - base)) >> kBlendBits));
  }
  int32_t weight;
};

PHASOR_SHARED int32_t grey_of(const uint8_t* pixel) {
  return ((19595 * pixel[0]) + (38470 * pixel[1]) + (7471 * pixel[2]) + 0x8000) >> 16;
}

template <class Change>
void change_values(Image& image, Change change) {
  for_each_lane(std::ssize(image.bytes()), [change, values = image.row(0)](int64_t i) {
    values[i] = static_cast<uint8_t>(change(values[i]));
  });
}

using Histogram = std::array<int64_t, 256>;
using Table = std::array<uint8_t, 256>;

/// `make` takes a channel's histogram, its darkest and its lightest value, and changes its table.
template <class Make>
void remap_channels(Image& image, const Make& make) {
  const std::span<uint8_t> values = image.bytes();
  std::array<Histogram, 3> counts{};
  for (size_t i = 0; i < values.size(); i += 3) {
    for (size_t c = 0; c < 3; ++c) ++counts[c][values[i + c]];
  }
  std::array<Table, 3> tables{};
  for (size_t c = 0; c < 3; ++c) {
    std::iota(tables[c].begin(), tables[c].end(), 0);
    int darkest = 0;
    int lightest = 255;
    while (counts[c][darkest] == 0) ++darkest;
    while (counts[c][lightest] == 0) --lightest;
    if (darkest < lightest) make(counts[c], darkest, lightest, tables[c]);
  }
  for (size_t i = 0; i < values.size(); i += 3) {
    for (size_t c = 0; c < 3; ++c) values[i + c] = tables[c][values[i + c]];
  }
}

}  // namespace

void adjust_brightness(Image& image, double factor) {
  change_values(image, [blend = Blend(factor)](int32_t value) { return blend(0, value); });
}

void adjust_contrast(Image& image, double factor) {
  int64_t total = 0;
  ops::vector_loop(0, image.size().rows, [&](int64_t y) {
    const uint8_t* row = image.row(y);
    int32_t sum = 0;
    for (int64_t x = 0; x < image.size().columns; ++x) sum += grey_of(row + (3 * x));
    total += sum;
  });
  const auto mean =
      static_cast<int32_t>(((2 * total) + image.size().area()) / (2 * image.size().area()));
  change_values(image, [blend = Blend(factor), mean](int32_t value) { return blend(mean, value); });
}

void adjust_saturation(Image& image, double factor) {
  for_each_lane(image.size().area(), [blend = Blend(factor), values = image.row(0)](int64_t i) {
    uint8_t* pixel = values + (3 * i);
    const int32_t grey = grey_of(pixel);
    for (int c = 0; c < 3; ++c) pixel[c] = blend(grey, pixel[c]);
  });
}

void adjust_sharpness(Image& image, double factor) {
  const Image source = image.copy();
  for (int64_t y = 1; y + 1 < image.size().rows; ++y) {
    for_each_lane(image.row_bytes() - 6, [blend = Blend(factor), from = source.row(y) + 3,
                                          to = image.row(y) + 3,
                                          down = image.row_bytes()](int64_t i) {
      const auto three = [&](int64_t middle) {
        return from[middle - 3] + from[middle] + from[middle + 3];
      };
      const auto sum =
          static_cast<uint16_t>(three(i - down) + three(i) + three(i + down) + (4 * from[i]) + 6);
      to[i] = blend(sum / 13, from[i]);
    });
  }
}

void solarize(Image& image, int threshold) {
  change_values(image,
                [threshold](int32_t value) { return value < threshold ? value : 255 - value; });
}

void solarize_add(Image& image, int amount) {
  change_values(image,
                [amount](int32_t value) { return to_byte(value < 128 ? value + amount : value); });
}

void posterize(Image& image, int bits) {
  change_values(image, [mask = 0xFF00 >> bits](int32_t value) { return value & mask; });
}

void autocontrast(Image& image) {
  remap_channels(image, [](const Histogram& /*counts*/, int darkest, int lightest, Table& table) {
    for (int value = darkest; value <= lightest; ++value)
      table[value] = to_byte((value - darkest) * 255 / (lightest - darkest));
  });
}

void equalize(Image& image) {
  remap_channels(image, [pixels = image.size().area()](const Histogram& counts, int /*darkest*/,
                                                       int lightest, Table& table) {
    const int64_t step = (pixels - counts[lightest]) / 255;
    int64_t below = step / 2;
    for (int value = 0; step > 0 && value < 256; below += counts[value++])
      table[value] = to_byte(static_cast<int32_t>(below / step));
  });
}

}  // namespace phasor
