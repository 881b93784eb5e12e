#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

namespace phasor {

namespace fs = std::filesystem;

/// The bytes of a file. A file that is missing, forbidden or over `max_bytes` is a UserError.
std::string read_file(const fs::path& path, uint64_t max_bytes);

/// Like `read_file`, for text files that users write: converts them to UTF-8 with `decode_text`.
std::string read_text_file(const fs::path& path, uint64_t max_bytes);

/// Writes and fsyncs.
void write_file(const fs::path& path, std::string_view content);

/// Writes a temporary file, fsyncs and renames it: `path` never holds partial content.
void write_file_atomically(const fs::path& path, std::string_view content);

/// The name under which a file or folder is written before `publish` moves it to `path`.
fs::path partial_path(const fs::path& path);

/// fsyncs a file, or a folder and all files in it.
void sync_path(const fs::path& path);

/// Syncs `from`, renames it and syncs the parent.
void publish(const fs::path& from, const fs::path& to);

/// Creates a folder and its parents, or says why it cannot.
void create_folder(const fs::path& path);

/// Whether `name` names a file directly inside a folder.
bool is_plain_file_name(const std::string& name);

}  // namespace phasor
