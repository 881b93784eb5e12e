#pragma once

#include <string_view>

namespace phasor {

/// The Levenshtein distance.
size_t edit_distance(std::string_view from, std::string_view to);

}  // namespace phasor
