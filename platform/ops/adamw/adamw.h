#pragma once

#include <ATen/core/Tensor.h>

namespace phasor::ops {

/// Equal slices of the flat buffers, a multiple of 64 elements long.
struct AdamWSlices {
  at::Tensor master, gradient, mean, variance;  // fp32
  at::Tensor compute;                           ///< bf16, or the master itself.
  at::Tensor decays;                            ///< bool, one per 64 elements.
};

struct AdamWStep {
  int64_t number = 1;
  double learning_rate = 0, beta1 = 0, beta2 = 0, epsilon = 0, weight_decay = 0;
  /// An fp32 scalar on the device that multiplies the gradient, so clipping waits for nothing.
  at::Tensor gradient_scale;
};

/// In one pass: scales the gradient, takes PyTorch's AdamW step, rounds the new weights into the
/// compute buffer and zeroes the gradient. Where a buffer is cut changes no bit of the result.
void adamw(const AdamWSlices& slices, const AdamWStep& step);

}  // namespace phasor::ops
