#pragma once

#include "checkpoints/checkpoint.h"
#include "platform/config/settings.h"

namespace phasor {

/// The model in `source`, as a checkpoint of step 0. `changes` settle what its files leave open.
Checkpoint import_model(const std::string& source, const Settings& changes);

}  // namespace phasor
