#pragma once

#include <string>
#include <vector>

#include "datasets/image/classification/plan.h"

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

struct PartReceipt {
  std::string stamp;
  std::vector<std::vector<ShardEntry>> spills;  ///< By range.
  int64_t training = 0;
  int64_t validation = 0;
  int64_t test = 0;
  int64_t shrunk = 0;
  /// A line for each file that could not be decoded, with the reason.
  std::vector<std::string> skipped;
  int64_t skipped_validation = 0;
  int64_t skipped_test = 0;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(PartReceipt, stamp, spills, training, validation,
                                                test, shrunk, skipped, skipped_validation,
                                                skipped_test)

/// The first pass. Deals the parts out to the ranks, spills those that lack a receipt or a spill of
/// `first_range` or later, and returns the receipts of all parts in order. Collective.
std::vector<PartReceipt> spill_images(const ImageJob& job, int64_t first_range);

}  // namespace phasor
