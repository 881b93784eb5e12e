#pragma once

#include <ATen/core/Tensor.h>

namespace phasor::ops {

/// Takes [..., 2 * width], and returns the SiLU of its first half times its second (Shazeer 2020).
at::Tensor swiglu(const at::Tensor& input);

}  // namespace phasor::ops
