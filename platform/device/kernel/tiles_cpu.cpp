#ifdef __x86_64__
#include <immintrin.h>
#endif

#include <algorithm>
#include <cstring>
#include <utility>

#include "platform/core/element.h"
#include "platform/device/kernel/cpu.h"
#include "platform/device/kernel/tiles.h"

// NOLINTBEGIN(modernize-avoid-c-arrays): a std::array of vectors loses their attributes

namespace phasor::ops {
namespace {

#ifdef __x86_64__
/// Adds to each lane the dot product of its pair of bf16 with the pair at `factors`. As assembly,
/// it needs no further target.
template <class Vector>
[[gnu::target("avx512f")]] void add_pairs(Vector& sums, const float* factors, const Vector& terms) {
  asm("vdpbf16ps %2, %1, %0" : "+v"(sums) : "v"(_mm512_set1_ps(*factors)), "v"(terms));
}
#endif

/// Vectors of L floats, of which a tile is at most W wide: 6 W sums stay in registers.
template <int L, int W, bool kPairs = false>
struct Tiles {
  // NOLINTNEXTLINE(modernize-use-using): GCC ignores the size on an alias in a template
  typedef float Vector __attribute__((vector_size(4 * L)));

  template <int R, int V>
  [[gnu::always_inline]] static void tile(const TileMatmul& matmul, int row, int column) {
    const Strided left = matmul.left.from(row, 0);
    const Rows right =
        matmul.right.from(0, (column / kTileLanes * matmul.lanes_stride) + (column % kTileLanes));
    const Rows result = matmul.result.from(row, column);
    Vector sums[R][V] = {};
    for (int i = 0; i < R; ++i) {
      for (int j = 0; j < V * L; j += kTileLanes) __builtin_prefetch(result[i] + j, 1);
    }
#pragma GCC unroll 2
    for (int k = 0; k < matmul.depth; ++k) {
      Vector terms[V];
#pragma GCC unroll 4
      for (int j = 0; j < V; ++j) memcpy(&terms[j], right[k] + (j * L), sizeof(Vector));
#pragma GCC unroll 6
      for (int i = 0; i < R; ++i) {
        const float* factor = left.from(i, k).data;
#pragma GCC unroll 4
        for (int j = 0; j < V; ++j) {
          if constexpr (kPairs) {
            add_pairs(sums[i][j], factor, terms[j]);
          } else {
            sums[i][j] += *factor * terms[j];
          }
        }
      }
    }
    const Rows addend = matmul.addend;
#pragma GCC unroll 6
    for (int i = 0; i < R; ++i) {
#pragma GCC unroll 4
      for (int j = 0; j < V; ++j) {
        Vector sum{};
        if (addend.data != nullptr) memcpy(&sum, addend[row + i] + column + (j * L), sizeof(sum));
        sum += sums[i][j];
        memcpy(result[i] + (j * L), &sum, sizeof(sum));
      }
    }
  }

  template <int R, int V = W>
  [[gnu::always_inline]] static void strip(const TileMatmul& matmul, int row, int column = 0) {
    for (; column + (V * L) <= matmul.columns; column += V * L) tile<R, V>(matmul, row, column);
    if constexpr (V * L > kTileLanes) strip<R, V - 1>(matmul, row, column);
  }

  [[gnu::always_inline]] static void multiply(const TileMatmul& matmul) {
    int row = 0;
    for (; row + kTileRows <= matmul.rows; row += kTileRows) strip<kTileRows>(matmul, row);
    for (; row + 2 <= matmul.rows; row += 2) strip<2>(matmul, row);
    if (row < matmul.rows) strip<1>(matmul, row);
  }

  /// Shuffling two halves of a square together, log L times, transposes it.
  template <int... I>
  [[gnu::always_inline]] static void transpose_square(Rows from, Rows to, int rows,
                                                      std::integer_sequence<int, I...> /*lanes*/) {
    Vector square[L] = {};
#pragma GCC unroll 16
    for (int i = 0; i < L; ++i) {
      if (i < rows) memcpy(&square[i], from[i], sizeof(Vector));
    }
#pragma GCC unroll 4
    for (int done = 1; done < L; done *= 2) {
      Vector next[L];
#pragma GCC unroll 8
      for (int i = 0; i < L / 2; ++i) {
        const Vector a = square[i];
        const Vector b = square[i + (L / 2)];
        next[2 * i] = __builtin_shufflevector(a, b, ((I / 2) + (I % 2 * L))...);
        next[(2 * i) + 1] = __builtin_shufflevector(a, b, ((L / 2) + (I / 2) + (I % 2 * L))...);
      }
#pragma GCC unroll 16
      for (int i = 0; i < L; ++i) square[i] = next[i];
    }
#pragma GCC unroll 16
    for (int i = 0; i < L; ++i) memcpy(to[i], &square[i], sizeof(Vector));
  }

  [[gnu::always_inline]] static void transpose(Rows from, Rows to, int rows, int columns) {
    for (int row = 0; row < whole_lanes(rows); row += L) {
      int column = 0;
      for (; column + L <= columns; column += L) {
        transpose_square(from.from(row, column), {to[column] + row, to.stride}, rows - row,
                         std::make_integer_sequence<int, L>());
      }
      for (; column < columns; ++column) {
        for (int i = row; i < row + L; ++i) to[column][i] = i < rows ? from[i][column] : 0;
      }
    }
  }
};

template <class Body>
void with_tiles(const Body& body) {
#ifdef __x86_64__
  if (vector_unit() == VectorUnit::Avx512)
    return loop_avx512([&](int64_t) { body(Tiles<16, 4>()); }, 0, 1);
  if (vector_unit() == VectorUnit::Avx2)
    return loop_avx2([&](int64_t) { body(Tiles<8, 2>()); }, 0, 1);
#endif
  body(Tiles<4, 2>());
}

}  // namespace

void multiply_tiles(const TileMatmul& matmul) {
#ifdef __x86_64__
  if (matmul.has_pairs) {
    loop_avx512([matmul](int64_t) { Tiles<16, 4, true>::multiply(matmul); }, 0, 1);
    return;
  }
#endif
  with_tiles([matmul]<class T>(T) PHASOR_INLINE { T::multiply(matmul); });
}

void transpose_tiles(Rows from, Rows to, int rows, int columns) {
  with_tiles([=]<class T>(T) PHASOR_INLINE { T::transpose(from, to, rows, columns); });
}

}  // namespace phasor::ops

// NOLINTEND(modernize-avoid-c-arrays)
