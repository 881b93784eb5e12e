#include "platform/ops/adamw/kernel.h"
#include "platform/ops/kernel/cpu.h"

namespace phasor::ops {

void run_cpu(const AdamWArguments& args) {
  for_each_item(args.count / kDecayBlock, 256,
                [&](int64_t block) { adamw_pack<kDecayBlock>(args, block * kDecayBlock); });
}

}  // namespace phasor::ops
