#pragma once

#include <ATen/core/Tensor.h>

#include "platform/ops/projection/projection.h"

namespace phasor::ops {

/// Which channels form pair j of n: (2j, 2j + 1), or (j, j + n).
enum class Pairing : uint8_t { Adjacent, Halves };

/// Rotates channel pairs of queries and keys, and multiplies them by `magnitude`. Channels beyond
/// the last pair pass unchanged. `angles` is fp32 [batch or 1, tokens, key_heads or 1, pairs], and
/// gets a gradient if it asks for one. A query head rotates with its key head.
QueryKey rotate(const QueryKey& input, const at::Tensor& angles,
                Pairing pairing = Pairing::Adjacent, double magnitude = 1);

/// The same within the projection's own memory. Backward may overwrite the results' gradients, so
/// they must go straight to attention.
QueryKeyValue rotate_in_place(const Projection& projection, const at::Tensor& angles,
                              Pairing pairing = Pairing::Adjacent, double magnitude = 1);

}  // namespace phasor::ops
