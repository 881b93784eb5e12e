#pragma once

#include "encodings/core/describe.h"
#include "platform/device/device.h"

namespace phasor {

/// `self_attention` in a split pass, from this rank's normalised `heads` and `site.input`.
///
/// Hooks need not know of the split: every rank calls them on the whole sequence, with inputs that
/// are gathered for them, and keeps the results for its own tokens. Backward gathers and calls them
/// again, so nothing of the whole length waits for it. An encoding that says what it does not need
/// saves that: see `Encoding::reads_input` and `Encoding::transform_tokens`.
at::Tensor attend_split(const ops::QueryKeyValue& heads, bool causal, const Site& site,
                        const EncodingStack& encoding, const void* layer);

/// `attention_bytes` for a rank of a context group, which splits `samples` of `tokens`.
ops::AttentionBytes split_attention_bytes(const EncodingStack& stack, int64_t layer,
                                          const ModelShape& shape, int64_t samples, int64_t tokens,
                                          const Hardware& hardware, bool differentiates);

/// What a rank sends for each token of a training pass, over all layers.
double split_bytes_per_token(const EncodingStack& stack, const ModelShape& shape,
                             const Hardware& hardware);

}  // namespace phasor
