// A matmul of few rows reads the right operand once, where it lies: a few of its columns at a time
// meet all rows of the left one.

#include <algorithm>
#include <cstring>

#include "platform/core/arithmetic.h"
#include "platform/device/kernel/cpu.h"
#include "platform/ops/linear/kernel.h"

// NOLINTBEGIN(modernize-avoid-c-arrays,modernize-use-using): as in tiles_cpu.cpp

namespace phasor::ops {
namespace {

/// The columns that a thread takes at least, which all numbers of columns at a time divide.
constexpr int kDotColumns = 12;

/// Vectors of L floats, with the sums of up to 4 rows and C columns in registers.
template <int L, int C, class T, class Result>
struct DotProducts {
  typedef float Vector __attribute__((vector_size(4 * L)));
  typedef float Four __attribute__((vector_size(16)));

  [[gnu::always_inline]] static void read(const T* from, Vector& to) {
    if constexpr (std::is_same_v<T, float>) {
      memcpy(&to, from, sizeof(to));
    } else {
      // GCC converts vectors in a template only if their elements' type depends on it too.
      typedef decltype(T::bits) Halves __attribute__((vector_size(2 * L)));
      typedef decltype(T::bits | 0U) Words __attribute__((vector_size(4 * L)));
      Halves halves;
      memcpy(&halves, from, sizeof(halves));
      const Words words = __builtin_convertvector(halves, Words) << 16;
      memcpy(&to, &words, sizeof(to));
    }
  }

  [[gnu::always_inline]] static float total(const Vector& lanes) {
    Four parts[L / 4];
    memcpy(parts, &lanes, sizeof(parts));
    for (int count = L / 8; count > 0; count /= 2) {
      for (int i = 0; i < count; ++i) parts[i] += parts[i + count];
    }
    return (parts[0][0] + parts[0][2]) + (parts[0][1] + parts[0][3]);
  }

  /// Columns past the last repeat it, and are not written.
  template <int R>
  [[gnu::always_inline]] static void tile(const MatmulArguments<T, Result>& args, int64_t row,
                                          int64_t column) {
    const T* columns[C];
    for (int j = 0; j < C; ++j)
      columns[j] = args.right.from(0, std::min(column + j, args.columns - 1)).data;
    const Matrix<T> left = args.left.from(row, 0);
    // Groups of four rows share the prefetching of later columns.
    const int64_t ahead = 2 * C * args.right.column_stride;
    Vector sums[R][C] = {};
    int64_t k = 0;
    for (; k + L <= args.depth; k += L) {
      Vector terms[C];
#pragma GCC unroll 4
      for (int j = 0; j < C; ++j) read(columns[j] + k, terms[j]);
      if constexpr (R == 4) {
        __builtin_prefetch(columns[0] + ahead + (row / 4 % C * args.right.column_stride) + k);
      } else {
#pragma GCC unroll 4
        for (int j = 0; j < C; ++j) __builtin_prefetch(columns[j] + ahead + k);
      }
#pragma GCC unroll 4
      for (int i = 0; i < R; ++i) {
        Vector factors;
        read(left.data + (i * left.row_stride) + k, factors);
#pragma GCC unroll 4
        for (int j = 0; j < C; ++j) sums[i][j] += factors * terms[j];
      }
    }
    float totals[R][C];
#pragma GCC unroll 4
    for (int i = 0; i < R; ++i) {
#pragma GCC unroll 4
      for (int j = 0; j < C; ++j) totals[i][j] = total(sums[i][j]);
    }
    for (int i = 0; i < R; ++i) {
      for (int j = 0; j < std::min<int64_t>(C, args.columns - column); ++j) {
        float sum = totals[i][j];
        for (int64_t rest = k; rest < args.depth; ++rest)
          sum += widen(*left.from(i, rest).data) * widen(columns[j][rest]);
        if (args.addend.data != nullptr) sum += args.addend[row + i][column + j];
        args.result[((row + i) * args.result_stride) + column + j] = narrow<Result>(sum);
      }
    }
  }

  [[gnu::always_inline]] static void run(const MatmulArguments<T, Result>& args, int64_t first,
                                         int64_t end) {
    for (int64_t column = first; column < std::min(end, args.columns); column += C) {
      int64_t row = 0;
      for (; row + 4 <= args.rows; row += 4) tile<4>(args, row, column);
      for (; row < args.rows; ++row) tile<1>(args, row, column);
    }
  }
};

}  // namespace

template <class T, class Result>
void run_as_dot_products(const MatmulArguments<T, Result>& args) {
  const int64_t grain = 1 + (4096 / (args.rows * args.depth));
  parallel_ranges(divide_up(args.columns, kDotColumns), grain, [&](int64_t begin, int64_t end) {
    const auto on = [own = args, first = begin * kDotColumns,
                     last = end * kDotColumns]<class Unit>(Unit) {
      return [=](int64_t) PHASOR_INLINE { Unit::run(own, first, last); };
    };
#ifdef __x86_64__
    if (vector_unit() == VectorUnit::Avx512)
      return loop_avx512(on(DotProducts<16, 4, T, Result>()), 0, 1);
    if (vector_unit() == VectorUnit::Avx2)
      return loop_avx2(on(DotProducts<8, 3, T, Result>()), 0, 1);
#endif
    on(DotProducts<4, 3, T, Result>())(0);
  });
}

template void run_as_dot_products(const MatmulArguments<float, float>&);
template void run_as_dot_products(const MatmulArguments<BFloat16, float>&);
template void run_as_dot_products(const MatmulArguments<BFloat16, BFloat16>&);

}  // namespace phasor::ops

// NOLINTEND(modernize-avoid-c-arrays,modernize-use-using)
