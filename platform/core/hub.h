#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "platform/core/files.h"

/// Downloads files of `hf:OWNER/NAME[@REVISION]` from the Hugging Face Hub, with the official `hf
/// download`. If that fails, its message becomes a UserError. Not thread-safe.
namespace phasor {

inline bool is_hub_name(std::string_view source) { return source.starts_with("hf:"); }

/// The folder that holds those of `files` that the repository has; offline, those that are cached.
fs::path hub_snapshot(std::string_view source, const std::vector<std::string>& files);

/// The folder that holds all of `files`.
fs::path hub_folder(std::string_view source, const std::vector<std::string>& files);

/// The same for any one of `candidates`: one that the cache has, or else the first to be fetched.
fs::path hub_folder_with_any(std::string_view source, const std::vector<std::string>& candidates);

/// None only if the repository is known to lack the file.
std::optional<fs::path> optional_hub_file(std::string_view source, const std::string& file);

}  // namespace phasor
