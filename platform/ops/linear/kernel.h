#pragma once

#include "platform/core/element.h"
#include "platform/device/kernel/tiles.h"

namespace phasor::ops {

/// result = left @ right + addend, summed in fp32, where one stride of each operand is 1. The bits
/// do not depend on the number of threads.
template <class T, class Result>
struct MatmulArguments {
  Matrix<T> left;   // [rows, depth]
  Matrix<T> right;  // [depth, columns]
  Result* result;
  int64_t result_stride;
  Rows addend;  // may be the result, one row with a stride of 0, or null
  int64_t rows, columns, depth;
};

/// For fp32 throughout, and for bf16 operands with either result.
template <class T, class Result>
void run_cpu(const MatmulArguments<T, Result>& args);

/// With up to this many rows, as in decoding, packing the right operand costs more than it gains.
inline constexpr int64_t kFewRows = 32;

/// For few rows, and operands that are both contiguous along the depth.
template <class T, class Result>
void run_as_dot_products(const MatmulArguments<T, Result>& args);

}  // namespace phasor::ops
