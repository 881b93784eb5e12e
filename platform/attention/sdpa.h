#pragma once

#include <optional>

#include "platform/attention/tokens.h"
#include "platform/ops/rotary/rotary.h"

/// LibTorch's scaled_dot_product_attention. All tensors are [batch, tokens, heads, head_dim], and
/// keys and values may have fewer heads than queries (GQA).
namespace phasor {

at::Tensor fused_attention(const ops::QueryKey& encoded, const at::Tensor& value,
                           const std::optional<at::Tensor>& mask, bool causal);

/// Variable-length attention within each sample of packed or padded rows. It builds no mask, so its
/// memory is linear in the length. Returns an undefined tensor if the layout needs a mask.
at::Tensor attend_by_sample(const ops::QueryKey& encoded, const at::Tensor& value, bool causal,
                            const Tokens& tokens);

/// Call this before each run: only the first few shapes of a run get cuDNN's kernel.
void forget_attention_shapes();

}  // namespace phasor
