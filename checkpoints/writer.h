#pragma once

#include "checkpoints/checkpoint.h"
#include "platform/comm/communicator.h"

namespace phasor {

/// Fills an empty folder that all ranks see. Each rank writes and syncs files with its own pieces;
/// the root then adds its `files`, its state and the manifest. Collective.
void write_checkpoint_files(const fs::path& folder, const Checkpoint& checkpoint,
                            const Communicator& ranks);

}  // namespace phasor
