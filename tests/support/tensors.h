#pragma once

#include <ATen/ATen.h>

#include "platform/parameters/backward.h"
#include "platform/parameters/initializers.h"

namespace phasor::test {

inline at::Tensor noise(at::IntArrayRef shape, uint64_t seed = 0) {
  return random_normal(shape, RandomKey(seed));
}

inline at::Tensor exact(const at::Tensor& tensor) { return tensor.detach().cpu().to(at::kDouble); }

/// The largest difference between two tensors of one shape; NaN if either holds one.
inline double gap(const at::Tensor& found, const at::Tensor& expected) {
  TORCH_CHECK(found.sizes() == expected.sizes(), found.sizes(), " beside ", expected.sizes());
  return (exact(found) - exact(expected)).abs().max().item<double>();
}

/// The norm of the difference, over the norm of `expected`.
inline double relative_gap(const at::Tensor& found, const at::Tensor& expected) {
  return ((exact(found) - exact(expected)).norm() / exact(expected).norm()).item<double>();
}

}  // namespace phasor::test
