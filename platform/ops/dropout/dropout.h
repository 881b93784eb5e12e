#pragma once

#include <ATen/core/Tensor.h>

#include "platform/core/random.h"

namespace phasor::ops {

/// Zeroes elements of `input` [batch, ...] with `probability`, and scales up the rest. A sample's
/// mask depends only on `key` and its entry in int64 `positions` [batch], and is never stored.
/// `input` may be a part of each sample, which starts at its element `first`.
at::Tensor dropout(const at::Tensor& input, double probability, RandomKey key,
                   const at::Tensor& positions, int64_t first = 0);

}  // namespace phasor::ops
