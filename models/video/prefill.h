#pragma once

#include "models/language/cached_batch.h"
#include "models/video/video_model.h"

namespace phasor {

/// Adds text and media to a `reading` of one row by the model's language model. It takes the text's
/// `ids` and the media's tokens. A `watcher` needs a reading that has begun.
void prefill(CachedBatch& reading, const VideoModel& model, std::span<const Segment> segments,
             const std::vector<int64_t>& ids, const at::Tensor& seen = {},
             const AttentionWatcher& watcher = {});

}  // namespace phasor
