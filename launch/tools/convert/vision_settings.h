#pragma once

#include "checkpoints/formats/pretrained_weights.h"
#include "models/convert/vision/infer_settings.h"

namespace phasor {

/// Whether a key describes an image model, its encoding, or how it wants its images.
bool describes_image_model(const std::string& key);

/// The config of the model in `source`. Each of these overrides those before it: the library's
/// defaults, the model's name, the tensors, `config` (its config.json, or null), and `changes`.
/// Heads or an encoding that none of them tells is a UserError.
Settings imported_settings(const std::string& source, const Json& config,
                           const PretrainedWeights& tensors, const StoredVision& stored,
                           const Settings& changes);

}  // namespace phasor
