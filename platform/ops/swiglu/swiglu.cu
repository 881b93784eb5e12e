#include "platform/device/kernel/cuda.cuh"
#include "platform/ops/swiglu/kernel.h"

namespace phasor::ops {
namespace {

// A thread takes one pack of the gate, and the pack that it multiplies.
template <class T, int N, bool kBackward>
__global__ void swiglu_kernel(const SwiGluArguments args) {
  const int64_t at = thread_index() * N;
  if (at >= args.rows * args.width) return;
  const int64_t wide = at + at / args.width * args.width;
  const T* __restrict__ input = static_cast<const T*>(args.input);
  T* __restrict__ output = static_cast<T*>(args.output);
  auto gate = load<N>(input + wide);
  auto up = load<N>(input + wide + args.width);
  if constexpr (kBackward) {
    const auto gradient = load<N>(static_cast<const T*>(args.gradient) + at);
    for (int i = 0; i < N; ++i) {
      const Silu own = silu(gate[i]);
      gate[i] = gradient[i] * up[i] * own.slope;
      up[i] = gradient[i] * own.value;
    }
    store<N>(output + wide, gate);
    store<N>(output + wide + args.width, up);
  } else {
    for (int i = 0; i < N; ++i) up[i] *= silu(gate[i]).value;
    store<N>(output + at, up);
  }
}

template <class T, int N>
void run(const SwiGluArguments& args, void* stream) {
  launch_kernel(args.gradient != nullptr ? swiglu_kernel<T, N, true> : swiglu_kernel<T, N, false>,
                blocks_for(args.rows * args.width / N), kThreads, stream, args);
}

}  // namespace

void run_cuda(const SwiGluArguments& args, void* stream) {
  with_element(args.element, [&]<class T>(T) {
    constexpr int kPack = 16 / sizeof(T);
    args.width % kPack == 0 ? run<T, kPack>(args, stream) : run<T, 1>(args, stream);
  });
}

}  // namespace phasor::ops
