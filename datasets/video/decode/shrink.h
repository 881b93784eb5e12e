#pragma once

#include <algorithm>
#include <cstdint>

#include "platform/core/extent.h"

namespace phasor {

/// `size` in the same proportions, with a shorter side of at most `side`. 0 keeps it.
inline Extent shrunk_to(Extent size, int64_t side) {
  const int64_t shorter = std::min(size.rows, size.columns);
  if (side == 0 || shorter <= side) return size;
  const auto scaled = [&](int64_t length) { return ((length * side) + (shorter / 2)) / shorter; };
  return {scaled(size.rows), scaled(size.columns)};
}

}  // namespace phasor
