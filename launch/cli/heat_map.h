#pragma once

#include <string>
#include <vector>

namespace phasor {

/// A matrix as shaded cells and a legend. Over 48 rows or columns, a cell is the mean of several.
std::string heat_map(const std::vector<std::vector<float>>& values, bool colour);

}  // namespace phasor
