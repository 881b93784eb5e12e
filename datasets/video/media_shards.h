#pragma once

#include <vector>

#include "datasets/prepare/output_folder.h"
#include "datasets/video/survey.h"

namespace phasor {

struct MediaShards {
  std::vector<ShardEntry> shards;
  int64_t videos = 0;
  int64_t images = 0;
};

/// Decodes the root's `media` into shards, with the work dealt out to all ranks. Gives each medium
/// its number and hash, or its problem. Shards of an earlier attempt are kept. Collective.
MediaShards write_media_shards(std::vector<SurveyedMedium>& media,
                               const PrepareVideoOptions& options, const OutputFolder& out,
                               int threads, const Communicator& world);

}  // namespace phasor
