#pragma once

#include "platform/parameters/parameter.h"

namespace phasor::ops {

/// x times the normal distribution function of x, or GPT-2's approximation of that.
enum class GeluForm : uint8_t { Tanh, Exact };

/// GELU of `input` [..., width] plus `bias` [width], both of one precision. Backward sums the
/// bias's gradient in the same pass.
at::Tensor bias_gelu(const at::Tensor& input, const Parameter& bias,
                     GeluForm form = GeluForm::Tanh);

}  // namespace phasor::ops
