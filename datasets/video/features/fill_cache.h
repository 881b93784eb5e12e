#pragma once

#include <functional>

#include "datasets/video/features/feature_cache.h"
#include "platform/train/lockstep.h"

namespace phasor {

struct FillOptions {
  /// uint8 [frames, height, width, 3] of the media [first, end). Several threads call it at once.
  std::function<at::Tensor(int64_t first, int64_t end)> decode;
  /// Turns those, on `device`, into [frames * tokens, width].
  std::function<at::Tensor(const at::Tensor& pixels)> encode;
  Lockstep lockstep;  ///< What `encode` must run in.
  /// The most frames of one call, unless one medium has more. It decides the features' rounding.
  int64_t frames_at_once = 1;
  at::Device device = at::kCPU;
  int workers = 0;
  /// No rank keeps the others waiting for nearly this long. It is also how long a rank waits for
  /// another job's parts before it computes them too.
  double timeout_seconds = 600;
  /// Collective, and the same on all ranks.
  std::function<bool()> wants_stop = [] { return false; };
  /// Called after this rank has stored a part.
  std::function<void()> stored = [] {};
};

/// Computes the parts that the cache lacks. Ranks, and jobs that fill the same cache at once, share
/// the work through file locks; without locks some parts are computed twice. A folder that is local
/// to each host is filled on each. Returns false if it has stopped early. Collective.
bool fill_feature_cache(const FeatureCache& cache, const FillOptions& options,
                        const Communicator& ranks);

}  // namespace phasor
