#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "platform/core/files.h"

namespace phasor {

/// Whether `source` has the form `hf:OWNER/NAME`.
inline bool is_hub_name(std::string_view source) { return source.starts_with("hf:"); }

/// The folder in the local Hugging Face cache that holds `files` of `hf:OWNER/NAME`. Files that
/// are not there yet are fetched with the official `hf download`.
fs::path hub_folder(std::string_view source, const std::vector<std::string>& files);

}  // namespace phasor
