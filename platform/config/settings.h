#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "platform/config/value.h"
#include "platform/core/files.h"

namespace phasor {

/// A value as the user gave it, not yet checked.
struct Setting {
  Value value;
  std::string origin;  ///< `gpt.toml:12` or `--set`.
  fs::path folder;     ///< What a relative path starts from.
  /// The text of a `--set`, which a key that takes a string reads even if it looks like a number.
  std::optional<std::string> typed;
  /// Precedence: higher for a setting from a later file or `--set`.
  int level = 0;
  /// For an encoding's option: the `encoding.name` that a later setting has replaced.
  std::string written_for;
};

/// By dotted key. Table N of a list under `[sweep]` is the key `list[N]`, with its own keys below.
using Settings = std::map<std::string, Setting>;

/// Reads a TOML file and the files that it `extends`: at most 16, of at most 1 MiB each, nested at
/// most 8 deep. In place of a file, either may name a shipped config.
Settings read_settings(const fs::path& file);

/// Reads TOML text as if it were the file at `origin`, without following `extends`.
Settings parse_settings(std::string_view text, const fs::path& origin);

/// Reads `key=value` assignments. A value that is not TOML is a string.
Settings parse_overrides(const std::vector<std::string>& assignments);

/// Removes the settings whose keys start with `prefix`, and returns them without it.
Settings extract(Settings& settings, const std::string& prefix);

/// Removes a list of tables, and returns each one's origin and settings.
std::vector<std::pair<std::string, Settings>> extract_tables(Settings& settings,
                                                             const std::string& list);

/// `base`, overridden by `top`.
Settings overlay(Settings base, const Settings& top);

}  // namespace phasor
