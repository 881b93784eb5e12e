#include "platform/device/kernel/cpu.h"
#include "platform/ops/patches/kernel.h"

namespace phasor::ops {

void run_cpu(const PatchArguments& args) {
  with_element(args.element, [&]<class T>(T) {
    for_each_item(args.samples * args.rows, 1, [&](int64_t item) {
      const PatchArguments own = args;  // a local copy, which stores cannot alias
      const auto row = static_cast<int>(item % own.rows);
      const int64_t sample = item / own.rows;
      for (int column = 0; column < own.columns; ++column) {
        for (int y = 0; y < own.patch; ++y) {
          for (int x = 0; x < own.patch; ++x) write_patch_pixel<T>(own, sample, row, column, y, x);
        }
      }
    });
  });
}

}  // namespace phasor::ops
