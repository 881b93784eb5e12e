#include "platform/ops/kernel/cuda.cuh"
#include "platform/ops/rotary/kernel.h"

namespace phasor::ops {
namespace {

template <class T, int N>
__global__ void rotary_kernel(const __grid_constant__ RotaryArguments args) {
  const int64_t item = thread_index();
  if (item < args.items(N)) rotate_item<T, N>(args, static_cast<uint32_t>(item));
}

template <class T, int N>
void rotate_all(const RotaryArguments& args, void* stream) {
  launch_kernel(rotary_kernel<T, N>, blocks_for(args.items(N)), kThreads, stream, args);
}

}  // namespace

void run_cuda(const RotaryArguments& args, void* stream) {
  with_element(args.element, [&]<class T>(T) {
    args.splits_into(4) ? rotate_all<T, 4>(args, stream) : rotate_all<T, 1>(args, stream);
  });
}

}  // namespace phasor::ops
