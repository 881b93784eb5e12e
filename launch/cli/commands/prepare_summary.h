#pragma once

#include "platform/core/files.h"
#include "platform/distributed/communicator.h"

namespace phasor {

/// Has the root print what a prepared folder holds. Collective.
void print_prepared(const fs::path& folder, bool json, const Communicator& world);

}  // namespace phasor
