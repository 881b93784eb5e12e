#pragma once

#include "platform/attention/attention.h"
#include "platform/attention/sequence_split.h"

namespace phasor::ops {

/// Causal attention of a rank's own queries to the keys of all ranks. The tensors are own ones,
/// and `spec` describes the whole rows. Collective.
///
/// Keys and values are all-gathered a few heads at a time, while the heads before them attend. They
/// are released afterwards, and gathered again for backward. A query keeps all its keys, and a hook
/// all heads, so any description and any number of heads will do.
at::Tensor split_attention(const QueryKey& encoded, const at::Tensor& value,
                           const AttentionSpec& spec,
                           const std::shared_ptr<const SequenceSplit>& split);

/// How many parts `split_attention` cuts the key heads into, if there are no scores or rule.
int64_t key_head_groups(int64_t key_heads);

}  // namespace phasor::ops
