#pragma once

#include <compare>
#include <cstdint>

namespace phasor {

/// The size of an image in pixels, or of a grid in tokens.
struct Extent {
  int64_t rows = 0;
  int64_t columns = 0;

  int64_t area() const { return rows * columns; }
  /// How many tiles it takes to cover this.
  Extent in_tiles(Extent tile) const {
    return {(rows + tile.rows - 1) / tile.rows, (columns + tile.columns - 1) / tile.columns};
  }
  auto operator<=>(const Extent&) const = default;
};

}  // namespace phasor
