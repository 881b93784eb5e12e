#include "platform/ops/kernel/cpu.h"
#include "platform/ops/rotary/kernel.h"

namespace phasor::ops {
namespace {

template <class T, int N>
void rotate_all(const RotaryArguments& args) {
  for_each_item(args.items(N), 4096 / N,
                [&](int64_t item) { rotate_item<T, N>(args, static_cast<uint32_t>(item)); });
}

}  // namespace

void run_cpu(const RotaryArguments& args) {
  with_element(args.element, [&]<class T>(T) {
    if (args.splits_into(16)) return rotate_all<T, 16>(args);
    if (args.splits_into(4)) return rotate_all<T, 4>(args);
    return rotate_all<T, 1>(args);
  });
}

}  // namespace phasor::ops
