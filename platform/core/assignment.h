#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace phasor {

/// Minimum-cost bipartite matching, like SciPy's `linear_sum_assignment`. `costs` are finite and
/// row-major. Returns each row's column, or -1.
std::vector<int64_t> cheapest_assignment(std::span<const float> costs, int64_t rows,
                                         int64_t columns);

}  // namespace phasor
