#pragma once

#include <ATen/core/Tensor.h>

#include "platform/core/extent.h"

namespace phasor::ops {

enum class Interpolation : uint8_t { Bilinear, Bicubic };

/// PyTorch's `interpolate` of `planes` [batch, channels, rows, columns], without antialiasing or
/// aligned corners. On a GPU that has no repeatable gradient, so exact mode multiplies by matrices.
at::Tensor resize(const at::Tensor& planes, Extent size, Interpolation interpolation);

}  // namespace phasor::ops
