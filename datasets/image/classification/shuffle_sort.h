#pragma once

#include <string>
#include <vector>

#include "datasets/image/classification/shuffle_spill.h"

namespace phasor {

/// The leading ranges that an earlier attempt finished. Collective.
std::vector<PartResult> finished_ranges(const ImageJob& job);

/// The second pass. Writes the ranges after those in `ranges`, and appends their results, which
/// count the "copies" of earlier images. The first `to_val` training images, and any copies of the
/// last, move to validation. Collective.
void shuffle_images(const ImageJob& job, const std::vector<PartResult>& parts,
                    const std::vector<Field>& fields, int64_t to_val,
                    std::vector<PartResult>& ranges);

}  // namespace phasor
