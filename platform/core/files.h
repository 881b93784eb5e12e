#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

namespace phasor {

namespace fs = std::filesystem;

/// The bytes of a file. A file that is missing, forbidden or over `max_bytes` is a UserError.
std::string read_file(const fs::path& path, uint64_t max_bytes);

/// Like `read_file`, for text that people save, which `decode_text` turns into UTF-8.
std::string read_text_file(const fs::path& path, uint64_t max_bytes);

/// Returns once the disk has all of `content`.
void write_file(const fs::path& path, std::string_view content);

/// Writes aside, syncs, then renames: `path` holds the old content or the new, never a part.
void write_file_atomically(const fs::path& path, std::string_view content);

/// The name under which a file or folder is written before `publish` moves it to `path`.
fs::path partial_path(const fs::path& path);

/// Returns once the disk has a file, or a folder and the files in it.
void sync_path(const fs::path& path);

/// Syncs `from`, renames it and syncs the parent.
void publish(const fs::path& from, const fs::path& to);

/// Creates a folder and its parents, or says why it cannot.
void create_folder(const fs::path& path);

/// Whether `name` names a file directly inside a folder.
bool is_plain_file_name(const std::string& name);

}  // namespace phasor
