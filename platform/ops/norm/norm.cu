#include "platform/device/kernel/cuda.cuh"
#include "platform/ops/norm/kernel.h"

// Each thread holds one pack of a row. Threads past the row's end hold zeros.
namespace phasor::ops {
namespace {

constexpr int N = kNormPack;
constexpr int kMaxThreads = kMaxNormWidth / N;
using Values = Pack<float, N>;

__device__ __forceinline__ Values gains(const ScaleArguments& scale, int column) {
  return scale.gain != nullptr ? load<N>(scale.gain + column) : Values{{1, 1, 1, 1}};
}

template <class T>
__global__ void __launch_bounds__(kMaxThreads) norm_forward(const NormArguments args) {
  const int column = threadIdx.x * N;
  const bool inside = column < args.width;
  const int64_t at = int64_t{blockIdx.x} * args.width + column;
  Values sum{};
  if (inside) {
    sum = load<N>(args.stream + at);
    if (args.branch != nullptr) {
      const Values branch = load<N>(static_cast<const T*>(args.branch) + at);
      const Values gain = gains(args.scale, column);
      const float kept = args.scale.of_row(blockIdx.x);
      for (int i = 0; i < N; ++i) sum[i] += kept * gain[i] * branch[i];
    }
    store<N>(args.sum + at, sum);
  }
  float own = 0;
  for (int i = 0; i < N; ++i) own += sum[i];
  const float mean = args.bias != nullptr ? block_sum(own, 0).x / args.width : 0;
  own = 0;
  for (int i = 0; i < N; ++i) own += (sum[i] - mean) * (sum[i] - mean);
  const float inverse = rsqrtf(block_sum(inside ? own : 0, 0).x / args.width + args.epsilon);
  if (threadIdx.x == 0) store<2>(args.statistics + 2 * int64_t{blockIdx.x}, {{mean, inverse}});
  if (!inside) return;

  const Values weight = load<N>(args.weight + column);
  Values output = args.bias != nullptr ? load<N>(args.bias + column) : Values{};
  for (int i = 0; i < N; ++i) output[i] += (sum[i] - mean) * inverse * weight[i];
  store<N>(static_cast<T*>(args.output) + at, output);
}

template <class T>
__global__ void __launch_bounds__(kMaxThreads) norm_backward(const NormBackwardArguments args) {
  const int column = threadIdx.x * N;
  const bool inside = column < args.width;
  const Values weight = inside ? load<N>(args.weight + column) : Values{};
  Values weight_gradient{};
  Values bias_gradient{};
  Values gain_gradient{};

  for (int64_t row = blockIdx.x; row < args.rows; row += args.groups) {
    const int64_t at = row * args.width + column;
    const auto statistics = load<2>(args.statistics + 2 * row);
    Values x{};
    Values g{};
    Values out{};
    if (inside) {
      x = load<N>(args.sum + at);
      g = load<N>(static_cast<const T*>(args.output_gradient) + at);
      if (args.sum_gradient != nullptr) out = load<N>(args.sum_gradient + at);
    }
    float2 own{0, 0};
    for (int i = 0; i < N; ++i) {
      x[i] = (x[i] - statistics[0]) * statistics[1];
      weight_gradient[i] += g[i] * x[i];
      bias_gradient[i] += g[i];
      g[i] *= weight[i];
      own = {own.x + g[i], own.y + g[i] * x[i]};
    }
    const float2 total = block_sum(own.x, own.y);
    if (!inside) continue;
    const float share = 1.0F / args.width;
    const float mean_g = args.centred ? total.x * share : 0;
    for (int i = 0; i < N; ++i) {
      out[i] += norm_gradient(g[i], x[i], mean_g, total.y * share, statistics[1]);
    }
    store<N>(args.stream_gradient + at, out);
    if (args.branch_gradient == nullptr) continue;
    const float kept = args.scale.of_row(row);
    for (int i = 0; i < N; ++i) out[i] *= kept;
    if (args.scale.gain != nullptr) {
      const Values branch = load<N>(static_cast<const T*>(args.branch) + at);
      const Values gain = gains(args.scale, column);
      for (int i = 0; i < N; ++i) {
        gain_gradient[i] += out[i] * branch[i];
        out[i] *= gain[i];
      }
    }
    store<N>(static_cast<T*>(args.branch_gradient) + at, out);
  }
  if (!inside) return;
  float* partial = args.partials + int64_t{blockIdx.x} * args.sums() * args.width + column;
  store<N>(partial, weight_gradient);
  store<N>(partial + args.width, bias_gradient);
  if (args.scale.gain != nullptr) store<N>(partial + 2 * args.width, gain_gradient);
}

unsigned threads_for(int width) { return blocks_for(width / N, kWarp) * kWarp; }

}  // namespace

void run_cuda(const NormArguments& args, void* stream) {
  with_element(args.element, [&]<class T>(T) {
    launch_kernel(norm_forward<T>, blocks_for(args.rows, 1), threads_for(args.width), stream, args);
  });
}

void run_cuda(const NormBackwardArguments& args, void* stream) {
  with_element(args.element, [&]<class T>(T) {
    launch_kernel(norm_backward<T>, blocks_for(args.groups, 1), threads_for(args.width), stream,
                  args);
  });
}

}  // namespace phasor::ops
