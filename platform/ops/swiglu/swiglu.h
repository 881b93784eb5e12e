#pragma once

#include <ATen/core/Tensor.h>

namespace phasor::ops {

/// SwiGLU (Shazeer 2020): silu(gate) * up, for `input` [..., 2 * width] = concat(gate, up).
at::Tensor swiglu(const at::Tensor& input);

}  // namespace phasor::ops
