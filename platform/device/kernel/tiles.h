#pragma once

#include <cstdint>

/// Matmuls and transposes of fp32 matrices that fit a core's caches, on the calling thread.
namespace phasor::ops {

/// A row of a tile is a multiple of this many floats, on every processor.
inline constexpr int kTileLanes = 16;
/// Matmuls are fastest on multiples of these.
inline constexpr int kTileRows = 6;
inline constexpr int kTileColumns = 64;

constexpr int whole_lanes(int count) { return (count + kTileLanes - 1) / kTileLanes * kTileLanes; }

/// Element (i, j) is at data[i * row_stride + j * column_stride].
template <class T>
struct Matrix {
  const T* data;
  int64_t row_stride, column_stride;

  Matrix from(int64_t row, int64_t column) const {
    return {data + (row * row_stride) + (column * column_stride), row_stride, column_stride};
  }
};
using Strided = Matrix<float>;

/// Rows whose elements are contiguous.
struct Rows {
  float* data;
  int64_t stride;

  float* operator[](int64_t row) const { return data + (row * stride); }
  Rows from(int64_t row, int64_t column) const { return {(*this)[row] + column, stride}; }
  Strided plain() const { return {data, stride, 1}; }
  Strided transposed() const { return {data, 1, stride}; }
};

/// result = left @ right + addend. Each element sums its terms in order, from zero.
struct TileMatmul {
  Strided left;  // [rows, depth]
  Rows right;    // [depth, columns]
  Rows result;
  Rows addend;  // may be the result, one row with a stride of 0, or null
  int rows, columns, depth;
  /// In `right`, the distance from one group of `kTileLanes` columns to the next.
  int64_t lanes_stride = kTileLanes;
  /// Each element of the operands holds two bf16 terms. Needs `multiplies_pairs`.
  bool has_pairs = false;
};

/// `columns` must be a multiple of `kTileLanes`.
void multiply_tiles(const TileMatmul& matmul);

/// Writes the transpose of `from` [rows, columns], and zeros after it up to whole lanes.
void transpose_tiles(Rows from, Rows to, int rows, int columns);

}  // namespace phasor::ops
