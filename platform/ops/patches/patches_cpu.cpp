#include "platform/ops/kernel/cpu.h"
#include "platform/ops/patches/kernel.h"

namespace phasor::ops {

void run_cpu(const PatchArguments& shared) {
  with_element(shared.element, [&]<class T>(T) {
    for_each_item(shared.samples * shared.rows, 1, [&](int64_t item) {
      const PatchArguments args = shared;  // which no store can now be thought to change
      const auto row = static_cast<int>(item % args.rows);
      const int64_t sample = item / args.rows;
      for (int column = 0; column < args.columns; ++column) {
        for (int y = 0; y < args.patch; ++y) {
          for (int x = 0; x < args.patch; ++x)
            write_patch_pixel<T>(args, sample, row, column, y, x);
        }
      }
    });
  });
}

}  // namespace phasor::ops
