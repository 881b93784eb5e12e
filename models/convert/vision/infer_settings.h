#pragma once

#include "models/convert/vision/convert_weights.h"
#include "platform/core/extent.h"
#include "platform/core/json.h"

/// Infers Phasor's settings from another library's tensors, model names and config files. An
/// unsupported value is passed on unchanged, so that the config's check refuses it.
namespace phasor {

/// Stands for the base of `rope_axial`, whether that is alone or beside another encoding.
inline constexpr const char* kAxialBaseKey = "encoding.rope_axial.base";
/// Under this key, the config.json of an export holds Phasor's own settings.
inline constexpr const char* kOwnSettingsKey = "phasor";

/// From an object with dotted keys. Nulls are left out.
Settings settings_from(const Json& values, const std::string& origin);

/// What a library does unless it is told otherwise.
Settings library_defaults(const VisionNames& names);

/// Infers settings from tensor shapes. Leaves out the heads and the encoding if they do not show.
Settings measure_vision(const StoredVision& stored);

/// From a text that holds a model's name in timm or in the RoPE-ViT code, such as a file's name.
/// It gives a ViT's heads only if that name's width is `width`, or `width` is 0.
Settings settings_in_name(const std::string& text, int64_t width, const std::string& origin);

Settings read_transformers_config(const Json& config, const StoredVision& stored,
                                  const fs::path& origin);
Settings read_transformers_preprocessor(Json config, const VisionNames& names,
                                        const fs::path& origin);
Settings read_timm_config(const Json& config, const StoredVision& stored, const fs::path& origin);
/// From open_clip_config.json.
Settings read_open_clip_config(const Json& config, const StoredVision& stored,
                               const fs::path& origin);

/// Whether transformers' config.json of this `model_type` describes a ViT, a Swin or a tower.
bool is_vision_model_type(const Json& type);

/// From either library's config.json; empty unless it names each of `count` classes.
std::vector<std::string> labels_in(const Json& config, int64_t count);

/// Why the library's results would differ from Phasor's on images of this size, if they would.
std::optional<std::string> difference_at(VisionLibrary library, const VisionOptions& options,
                                         Extent size);

}  // namespace phasor
