#pragma once

#include <string>
#include <vector>

#include "datasets/image/classification/spill.h"

namespace phasor {

struct RangeReceipt {
  std::string stamp;
  ShardLists shards;
  /// The training images that went to validation.
  int64_t held_out = 0;
  /// The images that equal an earlier one.
  int64_t copies = 0;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RangeReceipt, stamp, shards, held_out, copies)

/// The first ranges, as far as an earlier attempt finished them. Collective.
std::vector<RangeReceipt> finished_ranges(const ImageJob& job);

/// The second pass. Writes the ranges after those in `ranges`, and adds their receipts. The first
/// `hold_out` training images, and any copies of the last, go to validation. Collective.
void shuffle_images(const ImageJob& job, const std::vector<PartReceipt>& parts,
                    const std::vector<Field>& fields, int64_t hold_out,
                    std::vector<RangeReceipt>& ranges);

}  // namespace phasor
