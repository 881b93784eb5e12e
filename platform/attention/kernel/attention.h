#pragma once

#include "platform/ops/projection/projection.h"

namespace phasor::ops {

/// Adds table[head, query's code - key's code] to each logit. No index may leave the table.
struct TableBias {
  at::Tensor table;        ///< fp32 [heads or 1, entries], or undefined. It may want a gradient.
  at::Tensor query_codes;  ///< int32 [rows, queries]
  at::Tensor key_codes;    ///< int32 [rows, keys]
};

/// What each query sees. Where a tensor has fewer rows than the batch, they repeat.
struct AttentionRule {
  bool causal = false;
  TableBias bias;
  /// int32 [rows, keys, 2]: the first token of each token's group, and the one after its last.
  /// Undefined if all are one group.
  at::Tensor spans;
};

/// Scaled dot-product attention, whose queries are the last of the keys' tokens. All tensors are
/// [batch, tokens, heads, head_dim], and keys and values may have fewer heads than queries.
at::Tensor attention(const QueryKey& encoded, const at::Tensor& value, const AttentionRule& rule);

/// Whether a kernel serves that call. It holds no matrix of logits, which the reference does.
bool fuses_attention(const QueryKey& encoded, const AttentionRule& rule);

/// Foresees that for a rule with a table. It needs no device, so a job can be planned elsewhere.
bool fuses_table_bias(at::Device device, at::ScalarType precision, int64_t head_dim);

}  // namespace phasor::ops
