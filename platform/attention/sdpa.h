#pragma once

#include <optional>

#include "platform/attention/tokens.h"
#include "platform/ops/rotary/rotary.h"

/// LibTorch's attention kernels. All tensors are [batch, tokens, heads, head_dim], and keys and
/// values may have fewer heads than queries.
namespace phasor {

at::Tensor fused_attention(const ops::QueryKey& encoded, const at::Tensor& value,
                           const std::optional<at::Tensor>& mask, bool causal);

/// Attention within each sample of packed or padded rows. It takes no mask, so its memory is linear
/// in the length. Undefined for tokens that do need one.
at::Tensor attend_by_sample(const ops::QueryKey& encoded, const at::Tensor& value, bool causal,
                            const Tokens& tokens);

/// Only the first few shapes of a run get cuDNN's kernel. A process calls this before each run.
void forget_attention_shapes();

}  // namespace phasor
