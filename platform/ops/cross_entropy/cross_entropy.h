#pragma once

#include "platform/parameters/parameter.h"

namespace phasor::ops {

struct CrossEntropy {
  at::Tensor losses;  ///< fp32, shaped like the targets; 0 where a target is negative.
  /// The gradient of `scale` times their sum, shaped like the input. Undefined without autograd.
  at::Tensor input_gradient;
};

/// Projects `input` [..., width] onto the rows of `weight` and takes the cross-entropy with int64
/// `targets` [...], a chunk of rows at a time, so that all logits never exist at once.
///
/// A loss's scale is known before backward, so each chunk is differentiated while its logits are
/// at hand: the weight's gradient goes to its sink during this call. `chunk_bytes` bounds the
/// logits held; 0 takes the default.
CrossEntropy linear_cross_entropy(const at::Tensor& input, const Parameter& weight,
                                  const at::Tensor& targets, double scale, int64_t chunk_bytes = 0);

inline int64_t default_chunk_bytes(at::Device device) {
  return int64_t{device.is_cuda() ? 2048 : 128} << 20;
}

}  // namespace phasor::ops
