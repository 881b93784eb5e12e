#pragma once

#include <functional>

#include "encodings/core/bias.h"
#include "encodings/core/stack.h"
#include "platform/attention/kernel/attention.h"

namespace phasor {

/// Attention over encoded queries and keys and `value`, all [batch, tokens, heads, head_dim].
at::Tensor attend(const QueryKey& encoded, const at::Tensor& value, bool causal, const Site& site,
                  const EncodingStack& encoding);

using QueryKeyNorm = std::function<QueryKey(const QueryKey&)>;

/// Applies any `norm` and the encoding to a packed QKV projection, then attends. While decoding,
/// the KV cache is kept under the address `layer`. Returns [batch, tokens, heads * head_dim].
at::Tensor self_attention(const ops::Projection& projection, bool causal, const Site& site,
                          const EncodingStack& encoding, const void* layer,
                          const QueryKeyNorm& norm = {});

/// Estimated memory of a layer's attention beyond that of a fused kernel: a dense mask that
/// `samples` share, and their logits if backward keeps them.
struct AttentionBytes {
  uint64_t mask = 0;
  uint64_t logits = 0;
};
AttentionBytes attention_bytes(const EncodingStack& encoding, int64_t layer,
                               const ModelShape& shape, int64_t samples, int64_t tokens,
                               at::Device device, at::ScalarType precision);

/// The bias in the fused kernels' form: table[head, query_code - key_code].
ops::TableBias as_table(const LogitBias& bias, const Tokens& tokens);

}  // namespace phasor
