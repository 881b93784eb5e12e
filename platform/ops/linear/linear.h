#pragma once

#include "platform/parameters/parameter.h"

namespace phasor::ops {

/// `input` [..., in] times the transpose of `weight` [out, in], plus `bias` [out] unless it is
/// null. The products are LibTorch's; the weight's gradient is summed straight into the fp32 sink.
at::Tensor linear(const at::Tensor& input, const Parameter& weight,
                  const Parameter* bias = nullptr);

/// Adds `left` times `right`, both fp32 or both bf16, to the fp32 `sum`, without rounding to bf16.
void add_product(at::Tensor& sum, const at::Tensor& left, const at::Tensor& right);

}  // namespace phasor::ops
