#include "models/video/prefill.h"

#include <ATen/ATen.h>

namespace phasor {

void prefill(CachedBatch& reading, const VideoModel& model, std::span<const Segment> segments,
             const std::vector<int64_t>& ids, const at::Tensor& seen,
             const AttentionWatcher& watcher) {
  reading.add(segments, [&](Pass& pass) {
    pass.watcher = watcher;
    return model.hidden(segments, at::tensor(ids).to(pass.tokens.device()), {.values = seen}, pass);
  });
}

}  // namespace phasor
