#pragma once

#include <string_view>

namespace phasor {

/// The fewest insertions, deletions and replacements that turn one text into the other.
size_t edit_distance(std::string_view from, std::string_view to);

}  // namespace phasor
