#include "platform/device/kernel/cuda.cuh"
#include "platform/ops/roll/kernel.h"

namespace phasor::ops {
namespace {

// A row of threads takes a head, and each a pack within one ring. All read before any writes.
template <class T, int N>
__global__ void roll_kernel(const __grid_constant__ RollArguments args) {
  const unsigned rolled = args.heads + args.key_heads;
  const unsigned all = rolled + (args.value.input.data != nullptr ? args.key_heads : 0);
  const int64_t item = int64_t{blockIdx.x} * blockDim.y + threadIdx.y;
  const int64_t row = item / all;
  const auto head = static_cast<int>(item - row * all);
  const auto batch = static_cast<unsigned>(row) / args.tokens;
  const auto token = static_cast<unsigned>(row) % args.tokens;
  const int part = head < args.heads ? 0 : head < args.heads + args.key_heads ? 1 : 2;
  const RollArguments::Side& side = part == 0 ? args.query : part == 1 ? args.key : args.value;
  const int own = part == 0 ? head : head - args.heads - (part - 1) * args.key_heads;
  const int channel = threadIdx.x * N;
  Pack<T, N> held;
  if (row < args.rows) {
    const int number = channel / args.ring;
    const T* ring = side.input.at<T>(batch, token, own) + number * args.ring;
    int source = (channel + (part < 2 ? args.source(batch, token, number) : 0)) % args.ring;
    for (int i = 0; i < N; ++i) {
      held[i] = ring[source];
      source = source + 1 < args.ring ? source + 1 : 0;
    }
  }
  __syncthreads();
  if (row < args.rows) view_as<Pack<T, N>>(side.output.at<T>(batch, token, own) + channel) = held;
}

template <class T, int N>
void roll_all(const RollArguments& args, void* stream) {
  const dim3 threads(args.head_dim / N, kThreads / (args.head_dim / N));
  const int heads = args.heads + args.key_heads * (args.value.input.data != nullptr ? 2 : 1);
  launch_kernel(roll_kernel<T, N>, blocks_for(args.rows * heads, threads.y), threads, stream, args);
}

}  // namespace

void run_cuda(const RollArguments& args, void* stream) {
  with_element(args.element, [&]<class T>(T) {
    args.ring % 8 == 0 ? roll_all<T, 8>(args, stream) : roll_all<T, 1>(args, stream);
  });
}

}  // namespace phasor::ops
