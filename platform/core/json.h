#pragma once

#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <string_view>

#include "platform/core/files.h"

namespace phasor {

using Json = nlohmann::json;

/// Null unless `object` is one, and has `key`.
inline const Json& member_or_null(const Json& object, const std::string& key) {
  static const Json none;
  return object.contains(key) ? object[key] : none;
}

/// Parses JSON nested at most 64 deep. A mistake is a UserError that starts with `origin`.
/// `keeps` sees each part as it is parsed, and may drop it.
Json parse_json(std::string_view text, std::string_view origin,
                const Json::parser_callback_t& keeps = nullptr);

/// Reads a JSON file of at most 256 MiB.
Json read_json(const fs::path& path);

/// JSON as text, with bytes that are not UTF-8 (as a path may hold) replaced.
std::string dump_json(const Json& value, int indent = -1);

/// Writes indented JSON atomically.
void write_json(const fs::path& path, const Json& value);

/// Checks the `format` and `version` fields that every stored manifest has, and returns the
/// version. One newer than `newest` is refused.
int check_format(const Json& manifest, std::string_view format, int newest, const fs::path& path);

/// Python's `json.dumps` writes more than JSON allows. Returns the text with null for NaN and the
/// infinities, and U+FFFD for half a surrogate pair; or none if it has no such thing.
std::optional<std::string> as_standard_json(std::string_view text);

}  // namespace phasor
