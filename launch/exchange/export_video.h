#pragma once

#include "launch/run/run_config.h"

namespace phasor {

/// Writes the language model for transformers, and in `vision/` the tower, the connector and the
/// config. The folder appears whole or not at all.
void export_video_model(const fs::path& checkpoint, const RunConfig& config, const fs::path& out,
                        uint64_t shard_bytes);

}  // namespace phasor
