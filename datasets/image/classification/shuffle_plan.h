#pragma once

#include <span>
#include <string>
#include <vector>

#include "datasets/image/classification/prepare.h"
#include "datasets/prepare/resumable_parts.h"

/// Images are stored in the order of their hashes, which shuffles them whatever their packaging.
/// That takes two passes. The first checks them part by part, and writes them to spills (temporary
/// shards), one for each range of the hash. The second sorts one range at a time into shards, and
/// deletes its spills.
namespace phasor {

/// Consecutive units, which one rank reads.
struct ImagePart {
  struct Run {
    const Container* container;
    std::span<const Unit> units;
  };
  std::vector<Run> runs;
  int64_t bytes = 0;
  /// Changes when its files or labels do, or the plan.
  std::string stamp;
};

/// It depends on the sources and --shard-bytes alone.
struct ImagePlan {
  int64_t shard_bytes = 0;
  int64_t ranges = 1;
  std::vector<ImagePart> parts;
  /// Covers all parts and the classes.
  std::string stamp;

  int64_t range_of(uint64_t hash) const {
    return static_cast<int64_t>(((hash >> 32) * ranges) >> 32);
  }
};

/// The catalog outlives the plan.
ImagePlan plan_images(const Catalog& catalog, int64_t shard_bytes);

/// The state that both passes share.
struct ImageJob {
  const PrepareImagesOptions* options;
  const ImagePlan* plan;
  const OutputFolder* out;
  int threads;
  Communicator world;
};

}  // namespace phasor
