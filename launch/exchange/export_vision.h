#pragma once

#include <optional>

#include "launch/run/run_config.h"
#include "models/vision_foreign/names.h"

namespace phasor {

/// Writes an image checkpoint's model as model.safetensors and config.json for `library`. Without
/// one, that is the RoPE-ViT code for the rotary encodings that it computes, and otherwise timm.
/// timm gets the backbone of any model, with a warning; the RoPE-ViT code only what it computes.
void export_vision(const fs::path& checkpoint, const RunConfig& config,
                   std::optional<VisionLibrary> library, const fs::path& out);

}  // namespace phasor
