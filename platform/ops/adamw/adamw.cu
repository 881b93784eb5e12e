#include "platform/ops/adamw/kernel.h"
#include "platform/ops/kernel/cuda.cuh"

namespace phasor::ops {
namespace {

constexpr int kPack = 4;

__global__ void adamw_kernel(const AdamWArguments args) {
  const int64_t first = thread_index() * kPack;
  if (first < args.count) adamw_pack<kPack>(args, first);
}

}  // namespace

void run_cuda(const AdamWArguments& args, void* stream) {
  launch_kernel(adamw_kernel, blocks_for(args.count / kPack), kThreads, stream, args);
}

}  // namespace phasor::ops
