#pragma once

#include <optional>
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

/// The same for any one of `candidates`: one that the cache has, or else the first to be fetched.
fs::path hub_folder_with_any(std::string_view source, const std::vector<std::string>& candidates);

/// A file that the repository need not have.
std::optional<fs::path> optional_hub_file(std::string_view source, const std::string& file);

}  // namespace phasor
