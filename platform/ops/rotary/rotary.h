#pragma once

#include <ATen/core/Tensor.h>

namespace phasor::ops {

struct QueryKey {
  at::Tensor query;  // [batch, tokens, heads, head_dim]
  at::Tensor key;    // [batch, tokens, key_heads, head_dim]
};

/// Which channels form pair j of n: (2j, 2j + 1), or (j, j + n).
enum class Pairing : uint8_t { Adjacent, Halves };

/// Turns channel pairs of queries and keys, and multiplies them by `magnitude`. Channels beyond the
/// last pair pass unchanged. `angles` is fp32 [batch or 1, tokens, key_heads or 1, pairs], and gets
/// a gradient if it asks for one. A query head turns with its key head.
QueryKey rotate(const QueryKey& input, const at::Tensor& angles,
                Pairing pairing = Pairing::Adjacent, double magnitude = 1);

}  // namespace phasor::ops
