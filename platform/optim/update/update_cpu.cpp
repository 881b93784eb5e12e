#include "platform/device/kernel/cpu.h"
#include "platform/optim/update/kernel.h"

namespace phasor::ops {

void run_cpu(const UpdateArguments& args) {
  for_each_item(args.count / kUpdateBlock, 256, [&](int64_t block) {
    const auto squares = update_pack<kUpdateBlock>(args, block * kUpdateBlock);
    if (args.squares != nullptr) store<2>(args.squares + (2 * block), squares);
  });
}

}  // namespace phasor::ops
