#pragma once

#include <ATen/core/Tensor.h>

#include <array>

#include "platform/core/random.h"

namespace phasor::ops {

/// uint8 images from the loader, and the augmentations that the device still applies. A box is
/// (top, left, bottom, right), the last two exclusive.
struct PixelBatch {
  /// uint8 [images, height, width, 3]: the samples, then any partners that are not among them.
  at::Tensor pixels;
  /// Random erasing: int64 [images, 5], a box to fill with normal noise and its seed; or undefined.
  at::Tensor erased;
  /// CutMix: int64 [samples, 5], a box to take from the partner and its row; or undefined.
  at::Tensor mixed;
  /// Mixup: fp32 [samples], the sample's own weight outside that box. Defined with `mixed`.
  at::Tensor shares;
};

/// Of each channel, for values from 0 to 1.
struct PixelStatistics {
  std::array<double, 3> mean{0, 0, 0};
  std::array<double, 3> deviation{1, 1, 1};
};

/// Normalises, erases and mixes the images, and cuts them into squares of side `patch`, filling up
/// the last ones with zeros. Returns [samples, rows, columns, 3 * patch * patch], in which a patch
/// is ordered like a convolution's weight: by channel, row and column.
at::Tensor patches(const PixelBatch& batch, const PixelStatistics& statistics, int64_t patch,
                   at::ScalarType precision, RandomKey noise = RandomKey(0));

}  // namespace phasor::ops
