#pragma once

#include <functional>

#include "encodings/core/describe.h"

namespace phasor {

using QueryKeyNorm = std::function<QueryKey(const QueryKey&)>;

/// Applies any `norm` and the encoding to a packed QKV projection, then attends. While decoding,
/// the KV cache is kept under the address `layer`. Returns [batch, tokens, heads * head_dim].
at::Tensor self_attention(const ops::Projection& projection, bool causal, const Site& site,
                          const EncodingStack& encoding, const void* layer,
                          const QueryKeyNorm& norm = {});

/// Adds keys and values to a layer's KV cache, and returns all that it holds of each.
std::pair<at::Tensor, at::Tensor> extend_cache(DecodeState& state, const void* layer,
                                               const at::Tensor& key, const at::Tensor& value);

}  // namespace phasor
