#include "platform/device/kernel/cuda.cuh"
#include "platform/ops/dropout/kernel.h"

namespace phasor::ops {
namespace {

constexpr int64_t kMaxGridRows = 65535;

template <class T>
__global__ void dropout_kernel(const DropoutArguments args) {
  const int64_t draw = thread_index();
  if (draw >= args.draws_per_sample()) return;
  for (int64_t sample = blockIdx.y; sample < args.batch; sample += gridDim.y) {
    const auto factors = dropout_factors(args, args.positions[sample], draw);
    const T* input = static_cast<const T*>(args.input) + sample * args.per_sample + 4 * draw;
    T* output = static_cast<T*>(args.output) + sample * args.per_sample + 4 * draw;
    if (args.per_sample % 4 == 0) {
      auto values = load<4>(input);
      for (int i = 0; i < 4; ++i) values[i] *= factors[i];
      store<4>(output, values);
      continue;
    }
    for (int i = 0; i < 4; ++i) {
      if (4 * draw + i < args.per_sample) output[i] = narrow<T>(widen(input[i]) * factors[i]);
    }
  }
}

}  // namespace

void run_cuda(const DropoutArguments& args, void* stream) {
  const dim3 blocks(blocks_for(args.draws_per_sample()),
                    blocks_for(args.batch < kMaxGridRows ? args.batch : kMaxGridRows, 1));
  with_element(args.element, [&]<class T>(T) {
    launch_kernel(dropout_kernel<T>, blocks, kThreads, stream, args);
  });
}

}  // namespace phasor::ops
