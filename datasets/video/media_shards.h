#pragma once

#include <vector>

#include "datasets/prepare/output_folder.h"
#include "datasets/video/scan.h"

namespace phasor {

/// Decodes the root's `media` into shards on all ranks, and returns a manifest that lists them.
/// Gives each medium its number and hash, or its problem. Collective.
Manifest write_media_shards(std::vector<ScannedMedium>& media, const PrepareVideoOptions& options,
                            const OutputFolder& out, int threads, const Communicator& world);

}  // namespace phasor
