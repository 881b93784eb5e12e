#pragma once

#include <cstdint>

namespace phasor {

/// ceil(count / size).
constexpr int64_t divide_up(int64_t count, int64_t size) { return (count + size - 1) / size; }

}  // namespace phasor
