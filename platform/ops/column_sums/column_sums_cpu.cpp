#include <algorithm>

#include "platform/device/kernel/cpu.h"
#include "platform/ops/column_sums/kernel.h"

namespace phasor::ops {

void run_cpu(const ColumnSumArguments& args) {
  with_element(args.element, [&]<class T>(T) {
    for_each_item(args.groups, 1, [&](int64_t group) {
      const int width = args.width;
      float* sums = args.sums + (group * width);
      if (!args.accumulate) std::fill_n(sums, width, 0.0F);
      for (int64_t row = args.first_row(group); row < args.first_row(group + 1); ++row) {
        const T* values = static_cast<const T*>(args.input) + (row * args.stride);
#pragma omp simd
        for (int i = 0; i < width; ++i) sums[i] += widen(values[i]);
      }
    });
  });
}

}  // namespace phasor::ops
