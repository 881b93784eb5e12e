#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "platform/core/files.h"

namespace phasor {

/// A field of a MATLAB struct: its text, or its first number. Other values have neither.
struct MatValue {
  std::string text;
  std::optional<double> number;
};

/// The struct array `name` of a little-endian MAT-file of level 5, compressed or not: for each
/// element, its fields in order. `check_mat_limits` comes first.
std::vector<std::vector<MatValue>> read_mat_structs(std::string_view bytes, const std::string& name,
                                                    const fs::path& origin);

/// libmatio allocates whatever a file claims, and recurses without a bound. This refuses a file
/// that is not little-endian and of level 5, claims more than it holds, unpacks to over 64 MiB, has
/// over 2^20 arrays, or nests them over 16 deep.
void check_mat_limits(std::string_view bytes, const fs::path& origin);

}  // namespace phasor
