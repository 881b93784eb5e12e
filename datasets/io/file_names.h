#pragma once

#include <string>
#include <string_view>

#include "platform/core/files.h"

/// What the names of files say, and how other systems spell them.
namespace phasor {

/// False also for a path that the system refuses to look up.
bool is_on_disk(const fs::path& path);

/// In lower case, and ignoring .gz and .zst.
std::string extension_of(const fs::path& path);
bool has_extension(const fs::path& path, std::initializer_list<std::string_view> extensions);
inline bool is_named_as_json(const fs::path& path) {
  return has_extension(path, {".jsonl", ".ndjson", ".jsonlines", ".json"});
}
inline bool is_named_as_text(const fs::path& path) {
  return has_extension(path, {".txt", ".text", ".md", ".rst"});
}

/// With its accents composed, which macOS stores apart. Other bytes than UTF-8 stay as they are.
std::string composed_name(std::string_view name);

/// The file that an annotation means by `name`: it may have Windows' backslashes, or accents in
/// another form than the disk's. A name without either is not looked up.
fs::path file_named(const fs::path& folder, const std::string& name);

/// To follow "no such file": a remark, if one is there with its name or ending in another case.
std::string letter_case_remark(const fs::path& missing);

}  // namespace phasor
