#pragma once

#include <array>
#include <cmath>

#include "platform/core/philox.h"
#include "platform/device/kernel/math.h"

namespace phasor::ops {

using Channels = std::array<float, 3>;

/// A row of `PixelBatch::erased` or `PixelBatch::mixed`.
struct PixelBox {
  int64_t top, left, bottom, right, number;

  PHASOR_SHARED bool holds(int y, int x) const {
    return y >= top && y < bottom && x >= left && x < right;
  }
};

struct PatchArguments {
  const uint8_t* pixels;
  const PixelBox* erased;  // or null
  const PixelBox* mixed;   // or null
  const float* shares;
  void* output;
  Element element;
  int64_t samples;
  int height, width, patch, rows, columns;
  Channels scale, offset;
  uint64_t key;
};

void run_cpu(const PatchArguments& args);
void run_cuda(const PatchArguments& args, void* stream);

/// Three standard normal draws, by Box and Muller's transform.
PHASOR_SHARED Channels pixel_noise(uint64_t key, int64_t pixel, int64_t number) {
  const RandomBits bits = philox(key, pixel, number);
  const auto unit = [](uint32_t word) { return (static_cast<float>(word >> 9) + 0.5F) * 0x1p-23F; };
  const float first = sqrtf(-2 * logf(unit(bits.a)));
  const float second = sqrtf(-2 * logf(unit(bits.c)));
  constexpr float kFullCircle = 6.2831853F;
  Pack<float, 2> sines;
  Pack<float, 2> cosines;
  sine_cosine(kFullCircle * unit(bits.b), sines[0], cosines[0]);
  sine_cosine(kFullCircle * unit(bits.d), sines[1], cosines[1]);
  return {{first * cosines[0], first * sines[0], second * cosines[1]}};
}

PHASOR_SHARED Channels erased_pixel(const PatchArguments& args, int64_t image, int y, int x) {
  const int64_t pixel = (int64_t{y} * args.width) + x;
  if (args.erased != nullptr && args.erased[image].holds(y, x)) {
    return pixel_noise(args.key, pixel, args.erased[image].number);
  }
  const uint8_t* bytes = args.pixels + (((image * args.height * args.width) + pixel) * 3);
  Channels values;
  for (int c = 0; c < 3; ++c)
    values[c] = (static_cast<float>(bytes[c]) * args.scale[c]) + args.offset[c];
  return values;
}

/// Writes pixel (`y`, `x`) of the patch in `row` and `column`.
template <class T>
PHASOR_SHARED void write_patch_pixel(const PatchArguments& args, int64_t sample, int row,
                                     int column, int y, int x) {
  const int area = args.patch * args.patch;
  T* output = static_cast<T*>(args.output) +
              (((((sample * args.rows) + row) * args.columns) + column) * 3 * area) +
              (y * args.patch) + x;
  y += row * args.patch;
  x += column * args.patch;
  Channels values{};
  if (y < args.height && x < args.width) {
    const float share = args.mixed == nullptr            ? 1
                        : args.mixed[sample].holds(y, x) ? 0
                                                         : args.shares[sample];
    if (share > 0) values = erased_pixel(args, sample, y, x);
    if (share < 1) {
      const Channels other = erased_pixel(args, args.mixed[sample].number, y, x);
      for (int c = 0; c < 3; ++c) values[c] = (share * values[c]) + ((1 - share) * other[c]);
    }
  }
  for (int c = 0; c < 3; ++c) output[c * area] = narrow<T>(values[c]);
}

}  // namespace phasor::ops
