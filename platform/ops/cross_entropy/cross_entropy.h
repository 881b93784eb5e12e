#pragma once

#include "platform/parameters/parameter.h"

namespace phasor::ops {

struct CrossEntropy {
  at::Tensor losses;  ///< fp32, shaped like the targets; 0 where a target is negative.
  /// The gradient of `scale` times their sum, shaped like the input. Undefined without autograd.
  at::Tensor input_gradient;
};

/// Cross-entropy of `input` [..., width] @ `weight`.T against int64 `targets` [...], a chunk of
/// rows at a time, so that the full logits are never materialised.
///
/// The loss's scale is known in advance, so each chunk is differentiated at once, and the weight's
/// gradient is accumulated during this call. `chunk_bytes` bounds the logits; 0 takes the default.
CrossEntropy linear_cross_entropy(const at::Tensor& input, const Parameter& weight,
                                  const at::Tensor& targets, double scale, int64_t chunk_bytes = 0);

inline int64_t default_chunk_bytes(at::Device device) {
  return int64_t{device.is_cuda() ? 2048 : 128} << 20;
}

}  // namespace phasor::ops
