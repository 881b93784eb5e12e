#pragma once

#include <ATen/core/Tensor.h>

#include "platform/core/extent.h"

namespace phasor::ops {

enum class Interpolation : uint8_t { Bilinear, Bicubic };

/// PyTorch's `interpolate` of `planes` [batch, channels, rows, columns], without antialiasing or
/// aligned corners. Its gradient is not deterministic on a GPU, so exact mode uses matmuls instead.
at::Tensor resize(const at::Tensor& planes, Extent size, Interpolation interpolation);

}  // namespace phasor::ops
