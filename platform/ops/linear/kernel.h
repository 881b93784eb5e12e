#pragma once

#include "platform/device/kernel/tiles.h"

namespace phasor::ops {

/// result = left @ right + addend in fp32, where one stride of each operand is 1. The bits do not
/// depend on the number of threads.
struct MatmulArguments {
  Strided left;   // [rows, depth]
  Strided right;  // [depth, columns]
  Rows result;
  Rows addend;  // may be the result, one row with a stride of 0, or null
  int64_t rows, columns, depth;
};

void run_cpu(const MatmulArguments& args);

}  // namespace phasor::ops
