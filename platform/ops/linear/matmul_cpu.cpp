// A thread takes a rectangle of the result. It packs a block of the right operand into panels that
// stay in its L2 cache, and multiplies them by a few rows of the left operand at a time.
//
// Packing turns operands into terms of 32 bits: an fp32 number, a widened bf16, or where the
// processor multiplies them, a pair of bf16 that are neighbours along the depth.

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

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
constexpr int kTermsStride = kDepth + kTileLanes;
/// A bf16 result's sums stay in fp32 between runs, for this many rows at a time.
constexpr int64_t kSlabRows = int64_t{11} * kBandRows;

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

/// Packs operands of the type T, of which a term holds N.
template <class T, int N>
struct Packing {
  static constexpr bool kIsPlain = std::is_same_v<T, float>;

  /// Writes `count` terms, of the elements at `from` and of those one step deeper, if any.
  PHASOR_INLINE static void copy_across(const T* from, const T* deeper, float* to, int count) {
    if constexpr (kIsPlain) {
      memcpy(to, from, sizeof(float) * count);
    } else if (N == 2 &&
               deeper != nullptr) {  // NOLINT(bugprone-branch-clone): it sees only the pragmas
#pragma omp simd
      for (int i = 0; i < count; ++i)
        to[i] = same_bits<float>(from[i].bits | (uint32_t{deeper[i].bits} << 16));
    } else {
#pragma omp simd
      for (int i = 0; i < count; ++i)
        to[i] = same_bits<float>(uint32_t{from[i].bits} << (N == 2 ? 0 : 16));
    }
  }

  /// The terms of `lines` that are contiguous along the depth, in `room` unless they are fp32.
  static Rows along_depth(const T* first, int64_t stride, int lines, int depth, float* room) {
    if constexpr (kIsPlain) {
      return {const_cast<float*>(first), stride};
    } else {
      const Rows terms{room, kTermsStride};
      vector_loop(0, lines, [=](int64_t line) {
        const T* from = first + (line * stride);
        for (int k = 0; k < depth; k += 2 * kTileLanes)
          __builtin_prefetch(from + (kTileRows * stride) + k);
        if constexpr (N == 1) return copy_across(from, nullptr, terms[line], depth);
        terms[line][(depth - 1) / 2] = 0;
        memcpy(terms[line], from, sizeof(T) * depth);
      });
      return terms;
    }
  }

  template <int kStrip>
  static void copy_to_strips(Matrix<T> right, int depth, int columns, Panels panels) {
    vector_loop(0, divide_up(depth, N), [=](int64_t term) {
      const int64_t k = term * N;
      const auto copy = [&](int column, int count) PHASOR_INLINE {
        copy_across(right.from(k, column).data,
                    k + 1 < depth ? right.from(k + 1, column).data : nullptr,
                    panels.from(column)[term], count);
      };
      int column = 0;
      for (; column + kStrip <= columns; column += kStrip) {
        for (int ahead = 4 * N; ahead < 5 * N; ++ahead) {
          for (int j = 0; j < kStrip; j += 64 / sizeof(T))
            __builtin_prefetch(right.from(k + ahead, column + j).data);
        }
        copy(column, kStrip);
      }
      if (column == columns) return;
      std::fill_n(panels.from(column)[term], kStrip, 0.0F);
      copy(column, columns - column);
    });
  }

  static void pack_right(Matrix<T> right, int depth, int columns, Panels panels, float* room) {
    if (right.column_stride == 1) {
      if (panels.strip == kTileLanes) {
        copy_to_strips<kTileLanes>(right, depth, columns, panels);
      } else {
        copy_to_strips<kTileColumns>(right, depth, columns, panels);
      }
      return;
    }
    for (int column = 0; column < columns; column += panels.strip) {
      const int lines = std::min(panels.strip, columns - column);
      transpose_tiles(
          along_depth(right.from(0, column).data, right.column_stride, lines, depth, room),
          panels.from(column), lines, static_cast<int>(divide_up(depth, N)));
    }
  }

  /// Packs a column-major left operand: each tile's rows, column after column.
  static void pack_left(Matrix<T> left, int rows, int depth, float* band) {
    vector_loop(0, divide_up(depth, N), [=](int64_t term) {
      const int64_t k = term * N;
      for (int ahead = 12; ahead < 12 + N; ++ahead) {
        for (int i = 0; i < rows; i += 64 / sizeof(T))
          __builtin_prefetch(left.from(i, k + ahead).data);
      }
      float* to = band + (term * kPackedRows);
      const auto copy = [&](int row, int count) PHASOR_INLINE {
        copy_across(left.from(row, k).data, k + 1 < depth ? left.from(row, k + 1).data : nullptr,
                    to, count);
      };
      int row = 0;
      for (; row + kPackedRows <= rows; row += kTileRows, to += kPackedTile) copy(row, kPackedRows);
      for (; row < rows; row += kTileRows, to += kPackedTile)
        copy(row, std::min(kTileRows, rows - row));
    });
  }
};

/// A result in bf16, and the last columns of one that is not whole lanes wide, go through a tile
/// of their own.
template <class Result>
void multiply_and_copy(TileMatmul matmul, Result* result, int64_t stride) {
  alignas(64) std::array<float, size_t{kTileRows} * kTileColumns> own;
  const Rows sums = matmul.result = {own.data(), kTileColumns};
  const Rows addend = std::exchange(matmul.addend, {});
  const int columns = std::exchange(matmul.columns, whole_lanes(matmul.columns));
  multiply_tiles(matmul);
  vector_loop(0, matmul.rows, [=](int64_t i) {
    if (addend.data != nullptr) {
#pragma omp simd
      for (int j = 0; j < columns; ++j) sums[i][j] += addend[i][j];
    }
#pragma omp simd
    for (int j = 0; j < columns; ++j) result[(i * stride) + j] = narrow<Result>(sums[i][j]);
  });
}

/// The arguments are those of one block, whose right operand is in `panels`.
template <int N, class T, class Result>
void multiply_block(const MatmulArguments<T, Result>& block, Panels panels, float* band) {
  const auto depth = static_cast<int>(block.depth);
  const bool by_columns = block.left.column_stride != 1;
  for (int64_t row = 0; row < block.rows; row += kTileRows) {
    const auto rows_from_here = static_cast<int>(std::min<int64_t>(kBandRows, block.rows - row));
    const int rows = std::min(kTileRows, rows_from_here);
    const Matrix<T> source = block.left.from(row, 0);
    if (by_columns && row % kBandRows == 0)
      Packing<T, N>::pack_left(source, rows_from_here, depth, band);
    const Strided left =
        by_columns
            ? Strided{band + (row % kBandRows / kTileRows * kPackedTile), 1, kPackedRows}
            : Packing<T, N>::along_depth(source.data, source.row_stride, rows, depth, band).plain();
    for (int64_t column = 0; column < block.columns; column += kTileColumns) {
      const int64_t panel = column / kTileColumns;
      if (Packing<T, N>::kIsPlain && !by_columns && panel < kTileRows) {
        for (int k = 0; k < depth; k += kTileLanes)
          __builtin_prefetch(left.from(kTileRows + panel, k).data, 0, 2);
      }
      Result* result = block.result + (row * block.result_stride) + column;
      TileMatmul tile{left,
                      panels.from(column),
                      {},
                      block.addend.data != nullptr ? block.addend.from(row, column) : Rows{},
                      rows,
                      static_cast<int>(std::min<int64_t>(kTileColumns, block.columns - column)),
                      static_cast<int>(divide_up(depth, N)),
                      panels.lanes_stride(),
                      N == 2};
      if constexpr (std::is_same_v<Result, float>) {
        tile.result = {result, block.result_stride};
        if (tile.columns % kTileLanes == 0) {
          multiply_tiles(tile);
          continue;
        }
      }
      multiply_and_copy(tile, result, block.result_stride);
    }
  }
}

/// The sub-matmul for a rectangle of the result.
template <class Arguments>
Arguments part_of(const Arguments& whole, int64_t row, int64_t column, int64_t rows,
                  int64_t columns) {
  return {whole.left.from(row, 0),
          whole.right.from(0, column),
          whole.result + (row * whole.result_stride) + column,
          whole.result_stride,
          whole.addend.data != nullptr ? whole.addend.from(row, column) : Rows{},
          std::min(rows, whole.rows - row),
          std::min(columns, whole.columns - column),
          whole.depth};
}

/// Keeps the sums of all runs but the last in `sums`.
template <int N, class T, class Result>
void multiply_in_runs(const MatmulArguments<T, Result>& args, Rows sums, float* panels,
                      float* band) {
  const int64_t run = divide_up(divide_up(args.depth, divide_up(args.depth, N * kDepth)), 16) * 16;
  for (int64_t k = 0; k < args.depth; k += run) {
    MatmulArguments<T, Result> block = args;
    block.left = args.left.from(0, k);
    block.depth = std::min(run, args.depth - k);
    if (k > 0) block.addend = sums;
    Packing<T, N>::pack_right(args.right.from(k, 0), static_cast<int>(block.depth),
                              static_cast<int>(block.columns), {panels}, band);
    if (k + run >= args.depth) return multiply_block<N>(block, {panels}, band);
    multiply_block<N>(
        MatmulArguments<T, float>{block.left, block.right, sums.data, sums.stride, block.addend,
                                  block.rows, block.columns, block.depth},
        {panels}, band);
  }
}

template <int N, class T, class Result>
void multiply_alone(const MatmulArguments<T, Result>& args) {
  constexpr int64_t kPanelsSize = int64_t{kPanels} * kPanelSize;
  constexpr int64_t kBandSize = int64_t{2} * kBandRows * kDepth;
  constexpr int64_t kSumsStride = (kPanels * kTileColumns) + kTileLanes;
  const bool needs_sums = !std::is_same_v<Result, float> && args.depth > N * kDepth;
  float* panels =
      thread_scratch(kPanelsSize + kBandSize + (needs_sums ? kSlabRows * kSumsStride : 0));
  float* band = panels + kPanelsSize;
  const int64_t count = divide_up(args.columns, kTileColumns);
  const int64_t width = divide_up(count, divide_up(count, kPanels)) * kTileColumns;
  const int64_t slab =
      needs_sums ? divide_up(args.rows, divide_up(args.rows, kSlabRows)) : args.rows;
  for (int64_t column = 0; column < args.columns; column += width) {
    for (int64_t row = 0; row < args.rows; row += slab) {
      const auto part = part_of(args, row, column, slab, width);
      Rows sums{band + kBandSize, kSumsStride};
      if constexpr (std::is_same_v<Result, float>) sums = {part.result, part.result_stride};
      multiply_in_runs<N>(part, sums, panels, band);
    }
  }
}

}  // namespace

template <class T, class Result>
void run_cpu(const MatmulArguments<T, Result>& args) {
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
  constexpr int kInPair = std::is_same_v<T, float> ? 1 : 2;
  const auto multiply =
      multiplies_pairs() ? multiply_alone<kInPair, T, Result> : multiply_alone<1, T, Result>;
  parallel_ranges(divide_up(args.rows, rows) * across, 1, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i)
      multiply(part_of(args, i / across * rows, i % across * columns, rows, columns));
  });
}

template void run_cpu(const MatmulArguments<float, float>&);
template void run_cpu(const MatmulArguments<BFloat16, float>&);
template void run_cpu(const MatmulArguments<BFloat16, BFloat16>&);

}  // namespace phasor::ops
