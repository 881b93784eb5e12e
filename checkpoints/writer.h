#pragma once

#include "checkpoints/checkpoint.h"
#include "platform/distributed/communicator.h"

namespace phasor {

/// Fills an empty folder that all ranks see. Each rank writes and syncs files with its own pieces;
/// the root then adds its `files`, its state and the manifest. Frozen tensors are linked from the
/// `earlier` checkpoint of the same run, where that is possible. Collective.
void write_checkpoint_files(const fs::path& folder, const Checkpoint& checkpoint,
                            const Communicator& ranks, const fs::path& earlier = {});

}  // namespace phasor
