#include "platform/device/kernel/cuda.cuh"
#include "platform/ops/gelu/kernel.h"

namespace phasor::ops {
namespace {

constexpr int kColumnThreads = 128;

// A thread keeps one pack of columns through the rows of its group.
template <class T, int N, bool kBackward, GeluForm kForm>
__global__ void gelu_kernel(const GeluArguments args) {
  const int64_t column = thread_index() * N;
  if (column >= args.width) return;
  const T* __restrict__ input = static_cast<const T*>(args.input);
  const T* __restrict__ gradients = static_cast<const T*>(args.gradient);
  T* __restrict__ output = static_cast<T*>(args.output);
  const auto bias = load<N>(static_cast<const T*>(args.bias) + column);
  Pack<float, N> partial{};
#pragma unroll 2
  for (int64_t row = blockIdx.y; row < args.rows; row += gridDim.y) {
    const int64_t at = row * args.width + column;
    auto values = load<N>(input + at);
    if constexpr (kBackward) {
      const auto gradient = load<N>(gradients + at);
      for (int i = 0; i < N; ++i) {
        values[i] = gradient[i] * gelu_slope<kForm>(values[i] + bias[i]);
        partial[i] += values[i];
      }
    } else {
      for (int i = 0; i < N; ++i) values[i] = gelu<kForm>(values[i] + bias[i]);
    }
    store<N>(output + at, values);
  }
  if constexpr (kBackward) {
    store<N>(args.partials + int64_t{blockIdx.y} * args.width + column, partial);
  }
}

template <class T, int N, GeluForm kForm>
void run_form(const GeluArguments& args, void* stream) {
  const auto forward = gelu_kernel<T, N, false, kForm>;
  const auto backward = gelu_kernel<T, N, true, kForm>;
  launch_kernel(args.partials != nullptr ? backward : forward,
                dim3(blocks_for(args.width / N, kColumnThreads), blocks_for(args.groups, 1)),
                kColumnThreads, stream, args);
}

template <class T, int N>
void run(const GeluArguments& args, void* stream) {
  if (args.form == GeluForm::Tanh) run_form<T, N, GeluForm::Tanh>(args, stream);
  if (args.form == GeluForm::Exact) run_form<T, N, GeluForm::Exact>(args, stream);
  if (args.form == GeluForm::Quick) run_form<T, N, GeluForm::Quick>(args, stream);
}

}  // namespace

void run_cuda(const GeluArguments& args, void* stream) {
  with_element(args.element, [&]<class T>(T) {
    constexpr int kPack = 16 / sizeof(T);
    args.width % kPack == 0 ? run<T, kPack>(args, stream) : run<T, 1>(args, stream);
  });
}

}  // namespace phasor::ops
