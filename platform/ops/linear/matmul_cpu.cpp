// A thread takes a rectangle of the result. It packs a block of the right operand into panels that
// stay in its L2 cache, and multiplies them by a few rows of the left operand at a time.

#include <algorithm>
#include <array>
#include <cstring>

#include "platform/core/arithmetic.h"
#include "platform/device/kernel/cpu.h"
#include "platform/ops/linear/kernel.h"

namespace phasor::ops {
namespace {

/// Terms are added in runs of this many, which also keeps the rounding error as low as MKL's.
constexpr int kDepth = 256;
constexpr int kPanels = 8;
constexpr int kBandRows = 16 * kTileRows;
constexpr int kStripDepth = kDepth + 1;  // or all strips would share the sets of a cache
constexpr int kPanelSize = kStripDepth * kTileColumns;
constexpr int kPackedRows = 8;
constexpr int kPackedTile = (kDepth + 2) * kPackedRows;

/// A panel's columns lie in strips as wide as a tile's registers, so that a tile reads one stream.
struct Panels {
  float* data;
  int strip = vector_unit() == VectorUnit::Avx512 ? kTileColumns : kTileLanes;

  /// `column` starts a strip.
  Rows from(int64_t column) const { return {data + (column * kStripDepth), strip}; }
  int64_t lanes_stride() const {
    return strip == kTileLanes ? kStripDepth * kTileLanes : kTileLanes;
  }
};

template <int kStrip>
void copy_to_strips(Strided right, int depth, int columns, Panels panels) {
  vector_loop(0, depth, [=](int64_t k) {
    int column = 0;
    for (; column + kStrip <= columns; column += kStrip) {
      for (int j = 0; j < kStrip; j += kTileLanes)
        __builtin_prefetch(right.from(k + 4, column + j).data);
      memcpy(panels.from(column)[k], right.from(k, column).data, sizeof(float) * kStrip);
    }
    if (column == columns) return;
    std::fill_n(panels.from(column)[k], kStrip, 0.0F);
    std::copy_n(right.from(k, column).data, columns - column, panels.from(column)[k]);
  });
}

void pack_right(Strided right, int depth, int columns, Panels panels) {
  if (right.column_stride == 1) {
    if (panels.strip == kTileLanes) {
      copy_to_strips<kTileLanes>(right, depth, columns, panels);
    } else {
      copy_to_strips<kTileColumns>(right, depth, columns, panels);
    }
    return;
  }
  for (int column = 0; column < columns; column += panels.strip) {
    transpose_tiles({const_cast<float*>(right.from(0, column).data), right.column_stride},
                    panels.from(column), std::min(panels.strip, columns - column), depth);
  }
}

/// Packs a column-major left operand: each tile's rows, column after column.
void pack_left(Strided left, int rows, int depth, float* band) {
  vector_loop(0, depth, [&](int64_t k) {
    const float* from = left.from(0, k).data;
    for (int i = 0; i < rows; i += kTileLanes) __builtin_prefetch(left.from(i, k + 12).data);
    float* to = band + (k * kPackedRows);
    int row = 0;
    for (; row + kPackedRows <= rows; row += kTileRows, to += kPackedTile)
      memcpy(to, from + row, sizeof(float) * kPackedRows);
    for (; row < rows; row += kTileRows, to += kPackedTile) {
      for (int i = 0; i < kTileRows; ++i) to[i] = row + i < rows ? from[row + i] : 0;
    }
  });
}

/// The last columns of a result that is not whole lanes wide go through a tile of their own.
void multiply_ragged(TileMatmul matmul) {
  std::array<float, size_t{kTileRows} * kTileColumns> own{};
  const auto [left, right, result, addend, rows, columns, depth, lanes_stride] = matmul;
  const Rows sums{own.data(), kTileColumns};
  multiply_tiles({left, right, sums, {}, rows, whole_lanes(columns), depth, lanes_stride});
  for (int i = 0; i < rows; ++i) {
    for (int j = 0; j < columns; ++j)
      result[i][j] = sums[i][j] + (addend.data != nullptr ? addend[i][j] : 0);
  }
}

/// The arguments are those of one block, whose right operand is in `panels`.
void multiply_block(const MatmulArguments& block, Panels panels, float* band) {
  const auto depth = static_cast<int>(block.depth);
  const bool by_columns = block.left.column_stride != 1;
  for (int64_t row = 0; row < block.rows; row += kTileRows) {
    const auto rows_from_here = static_cast<int>(std::min<int64_t>(kBandRows, block.rows - row));
    Strided left = block.left.from(row, 0);
    if (by_columns) {
      if (row % kBandRows == 0) pack_left(left, rows_from_here, depth, band);
      left = {band + (row % kBandRows / kTileRows * kPackedTile), 1, kPackedRows};
    }
    for (int64_t column = 0; column < block.columns; column += kTileColumns) {
      const int64_t panel = column / kTileColumns;
      if (!by_columns && panel < kTileRows) {
        for (int k = 0; k < depth; k += kTileLanes)
          __builtin_prefetch(left.from(kTileRows + panel, k).data, 0, 2);
      }
      const TileMatmul tile{
          left,
          panels.from(column),
          block.result.from(row, column),
          block.addend.data != nullptr ? block.addend.from(row, column) : Rows{},
          std::min(kTileRows, rows_from_here),
          static_cast<int>(std::min<int64_t>(kTileColumns, block.columns - column)),
          depth,
          panels.lanes_stride()};
      tile.columns % kTileLanes == 0 ? multiply_tiles(tile) : multiply_ragged(tile);
    }
  }
}

/// The sub-matmul for a rectangle of the result.
MatmulArguments part_of(const MatmulArguments& whole, int64_t row, int64_t column, int64_t rows,
                        int64_t columns) {
  return {whole.left.from(row, 0),
          whole.right.from(0, column),
          whole.result.from(row, column),
          whole.addend.data != nullptr ? whole.addend.from(row, column) : Rows{},
          std::min(rows, whole.rows - row),
          std::min(columns, whole.columns - column),
          whole.depth};
}

void multiply_alone(const MatmulArguments& args) {
  float* panels = thread_scratch((kPanels * kPanelSize) + (2 * kBandRows * kDepth));
  const int64_t count = divide_up(args.columns, kTileColumns);
  const int64_t width = divide_up(count, divide_up(count, kPanels)) * kTileColumns;
  const int64_t run = divide_up(divide_up(args.depth, divide_up(args.depth, kDepth)), 16) * 16;
  for (int64_t column = 0; column < args.columns; column += width) {
    const MatmulArguments strip = part_of(args, 0, column, args.rows, width);
    for (int64_t k = 0; k < args.depth; k += run) {
      MatmulArguments block = strip;
      block.left = strip.left.from(0, k);
      block.depth = std::min(run, args.depth - k);
      if (k > 0) block.addend = block.result;
      pack_right(strip.right.from(k, 0), static_cast<int>(block.depth),
                 static_cast<int>(block.columns), {panels});
      multiply_block(block, {panels}, panels + (int64_t{kPanels} * kPanelSize));
    }
  }
}

}  // namespace

void run_cpu(const MatmulArguments& args) {
  const int64_t threads =
      std::clamp<int64_t>(args.rows * args.columns * args.depth >> 19, 1, thread_count());
  // Chooses the cheapest grid with one rectangle per thread. Reading a column of the right operand
  // costs about as much as 32 rows of arithmetic, and a row of the left one as 16 columns.
  int64_t rows = args.rows;
  int64_t columns = args.columns;
  for (int64_t across = 1; across <= threads; ++across) {
    const int64_t high = divide_up(divide_up(args.rows, kTileRows), threads / across) * kTileRows;
    const int64_t wide = divide_up(divide_up(args.columns, kTileColumns), across) * kTileColumns;
    if ((high + 32) * (std::min(wide, args.columns) + 16) >= (rows + 32) * (columns + 16)) continue;
    rows = high;
    columns = std::min(wide, args.columns);
  }
  const int64_t across = divide_up(args.columns, columns);
  parallel_ranges(divide_up(args.rows, rows) * across, 1, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i)
      multiply_alone(part_of(args, i / across * rows, i % across * columns, rows, columns));
  });
}

}  // namespace phasor::ops
