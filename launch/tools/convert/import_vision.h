#pragma once

#include "checkpoints/checkpoint.h"
#include "platform/config/settings.h"

namespace phasor {

/// A ViT or a Swin of transformers, timm or the RoPE-ViT code, or the image half of a CLIP, SigLIP
/// or EVA-CLIP, as a checkpoint of step 0 with its config and classes. `config` is the source's
/// config.json, or null. A model without a classifier gets one of a single class, all zeros.
Checkpoint import_vision(const std::string& source, const Json& config, const Settings& changes);

}  // namespace phasor
