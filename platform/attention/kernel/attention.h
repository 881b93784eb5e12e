#pragma once

#include "platform/ops/projection/projection.h"

namespace phasor::ops {

/// bias = table[head, query_code - key_code]. Every such index must lie within the table.
struct TableBias {
  at::Tensor table;        ///< fp32 [heads or 1, entries], or undefined. It may want a gradient.
  at::Tensor query_codes;  ///< int32 [rows, queries]
  at::Tensor key_codes;    ///< int32 [rows, keys]
};

/// The mask and the bias of attention. A tensor with fewer rows than the batch is tiled.
struct AttentionRule {
  bool causal = false;
  TableBias bias;
  /// int32 [rows, keys, 2]: the first token of each token's group, and the one after its last.
  /// Undefined if all are one group.
  at::Tensor spans;
};

/// Scaled dot-product attention. The queries belong to the last tokens of the keys. All tensors are
/// [batch, tokens, heads, head_dim], and keys and values may have fewer heads than queries (GQA).
at::Tensor attention(const QueryKey& encoded, const at::Tensor& value, const AttentionRule& rule);

/// Whether `attention` runs a fused kernel. The reference materialises the matrix of logits.
bool fuses_attention(const QueryKey& encoded, const AttentionRule& rule);

/// Predicts `fuses_attention` for a table bias, without a device, for planning memory.
bool fuses_table_bias(at::Device device, at::ScalarType precision, int64_t head_dim);

}  // namespace phasor::ops
