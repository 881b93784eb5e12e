#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

namespace phasor {

/// Where a run stands among others: by key, its value as plain text. `kVariant` is a key too.
using Coordinates = std::map<std::string, std::string>;

inline constexpr const char* kVariant = "variant";

/// The variant, the encoding, then `key=value` for the rest, with the seed last.
std::vector<std::string> label_parts(const Coordinates& coordinates);

/// A name for a folder that is safe on any file system and in any shell, and that differs wherever
/// the coordinates do.
std::string folder_name(const Coordinates& coordinates);

/// The key and value that `name` stands for: a variant, an encoding, a value of another key, or
/// `key=value`.
std::optional<Coordinates::value_type> find_baseline(const std::string& name,
                                                     const std::vector<Coordinates>& all);

}  // namespace phasor
