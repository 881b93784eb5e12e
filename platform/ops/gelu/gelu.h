#pragma once

#include "platform/parameters/parameter.h"

namespace phasor::ops {

/// GELU, in its tanh form, of `input` [..., width] plus `bias` [width], both of one precision.
/// Backward sums the bias's gradient in the same pass.
at::Tensor bias_gelu(const at::Tensor& input, const Parameter& bias);

}  // namespace phasor::ops
