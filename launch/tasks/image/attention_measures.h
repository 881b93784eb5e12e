#pragma once

#include <array>

#include "encodings/core/pass.h"
#include "launch/trainer/task/metrics.h"

namespace phasor {

/// Takes what an `AttentionWatcher` is shown, and returns the `kAttentionMeasures`, fp32 [4]: means
/// over the batch, the heads and the queries of the image.
///
/// - The distance in tokens to the keys of the image, weighted by the attention that they get.
/// - The entropy of the attention over all keys, in nats.
/// - For queries and for keys, the correlation of neighbouring channels within each half of a head,
///   taken as a ring: near 0 for noise, and near 1 for a smooth curve.
at::Tensor measure_attention(const Tokens& tokens, const ops::QueryKey& projected,
                             const at::Tensor& weights);

}  // namespace phasor
