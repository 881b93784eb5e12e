#pragma once

#include <string>
#include <vector>

#include "datasets/image/classification/shuffle_plan.h"

namespace phasor {

/// What the second pass sorts by, and where it finds the image.
struct SpillKey {
  uint64_t hash = 0;
  int64_t label = 0;
  int64_t bytes = 0;
  /// A `SourceSplit`, widened so that a key has no padding.
  int64_t split = 0;
  /// Among the spills of its range; set when the key is read back.
  int64_t spill = 0;
  /// Among the spill's image bytes.
  int64_t offset = 0;

  auto operator<=>(const SpillKey&) const = default;
};

/// The image's bytes, then its key.
const std::vector<Field>& spill_fields();

/// The first pass. Checks and spills every part, except those whose spills of `first_range` and
/// later are still there. A result counts the usable images of each split, all that were "found
/// SPLIT", and those "shrunk". Collective.
std::vector<PartResult> spill_images(const ImageJob& job, int64_t first_range);

inline std::vector<ShardEntry> spills_of(const PartResult& part, int64_t range) {
  return part.details.at(range).get<std::vector<ShardEntry>>();
}

}  // namespace phasor
