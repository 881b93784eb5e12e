#pragma once

#include <vector>

#include "datasets/text/part_writer.h"

namespace phasor {

/// Deals the parts of a corpus out to the ranks, writes the shards that are still missing, and
/// returns the receipts of all parts in order. Collective.
std::vector<Receipt> write_shards(const TextJob& job, const Corpus& corpus, int threads,
                                  const Communicator& world);

}  // namespace phasor
