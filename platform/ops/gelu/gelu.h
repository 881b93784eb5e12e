#pragma once

#include "platform/ops/gelu/form.h"
#include "platform/parameters/parameter.h"

namespace phasor::ops {

/// GELU of `input` [..., width] plus `bias` [width], both of one precision. Backward sums the
/// bias's gradient in the same pass.
at::Tensor bias_gelu(const at::Tensor& input, const Parameter& bias,
                     GeluForm form = GeluForm::Tanh);

}  // namespace phasor::ops
