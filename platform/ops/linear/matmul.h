#pragma once

#include <ATen/core/Tensor.h>

/// Products of matrices, by LibTorch's libraries or, where that is faster, a CPU kernel.
namespace phasor::ops {

/// `left` times `right`, plus the row `bias` if it is defined.
at::Tensor matmul(const at::Tensor& left, const at::Tensor& right, const at::Tensor& bias = {});

/// The same into the contiguous `result`.
void write_matmul(at::Tensor& result, const at::Tensor& left, const at::Tensor& right);

/// Adds `left` times `right`, both fp32 or both bf16, to the fp32 `sum`, without rounding to bf16.
void add_matmul(at::Tensor& sum, const at::Tensor& left, const at::Tensor& right);

/// Whether fp32 products on this CPU go to our own kernel and not to LibTorch's. Tests change it.
bool& uses_matmul_kernel();

}  // namespace phasor::ops
