#pragma once

#include <ATen/core/Tensor.h>

namespace phasor::ops {

struct QueryKey {
  at::Tensor query;  // [batch, tokens, heads, head_dim]
  at::Tensor key;    // [batch, tokens, key_heads, head_dim]
};

struct QueryKeyValue {
  QueryKey pair;
  at::Tensor value;  // like the key
};

/// The output of a fused QKV matmul; the values may be missing. Nothing else reads the tensor, or
/// saves it for backward, so an op may overwrite it.
struct Projection {
  at::Tensor packed;  // contiguous [batch, tokens, all heads, head_dim]
  int64_t heads, key_heads;
};

/// Views of Q, K and V. Backward copies nothing if their gradients are packed in the same way.
QueryKeyValue split(const Projection& projection);

}  // namespace phasor::ops
