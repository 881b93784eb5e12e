#pragma once

#include <optional>

#include "datasets/image/augment/options.h"
#include "launch/trainer/config/run_config.h"
#include "models/convert/vision/names.h"

namespace phasor {

/// Writes an image checkpoint's model as model.safetensors and config.json for the `format`.
/// Without one, that is the RoPE-ViT code for the rotary encodings that it computes, and otherwise
/// timm. timm gets the backbone of any model, with a warning; the RoPE-ViT code only what it
/// computes.
void export_vision(const ExportRequest& request, const RunConfig& config,
                   const VisionOptions& model, const ImageOptions& images);

}  // namespace phasor
