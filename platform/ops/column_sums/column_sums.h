#pragma once

#include <ATen/core/Tensor.h>

namespace phasor::ops {

/// Adds the sum of `rows` [count, width], fp32 or bf16, to the fp32 `sum` [width]: a bias's
/// gradient. The result depends on neither threads nor timing.
void add_column_sums(const at::Tensor& sum, const at::Tensor& rows);

}  // namespace phasor::ops
