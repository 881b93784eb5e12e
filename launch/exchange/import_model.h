#pragma once

#include "checkpoints/checkpoint.h"
#include "platform/config/settings.h"

namespace phasor {

/// The GPT-2, ViT or Swin in `source`, as a checkpoint of step 0. `changes` serve image models.
Checkpoint import_model(const std::string& source, const Settings& changes);

}  // namespace phasor
