#pragma once

#include "platform/ops/linear/matmul.h"
#include "platform/parameters/parameter.h"

namespace phasor::ops {

/// `input` [..., in] times the transpose of `weight` [out, in], plus `bias` [out] unless it is
/// null. The weight's gradient is summed straight into the fp32 sink.
at::Tensor linear(const at::Tensor& input, const Parameter& weight,
                  const Parameter* bias = nullptr);

/// The same for an fp32 `weight` of few rows, as an encoding has, and to fp32 accuracy even if
/// `input` is bf16. It then splits the weight into bf16 terms, which spares a copy of the input.
at::Tensor precise_linear(const at::Tensor& input, const Parameter& weight);

/// `input` [..., size] times a `matrix` [size, size] of its precision that gets no gradient.
at::Tensor times_constant(const at::Tensor& input, const at::Tensor& matrix);

}  // namespace phasor::ops
