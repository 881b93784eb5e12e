#include <cfloat>

#include "platform/device/kernel/cuda.cuh"
#include "platform/ops/cross_entropy/kernel.h"

namespace phasor::ops {
namespace {

constexpr int kMaxThreads = 1024;

/// Joins two pairs of (largest logit, sum of exp(logit - largest)).
__device__ __forceinline__ float2 join(float2 a, float2 b) {
  const float largest = fmaxf(a.x, b.x);
  return {largest, a.y * fast_exp(a.x - largest) + b.y * fast_exp(b.x - largest)};
}

// A block takes one row and reads it twice, the second time from the L2 cache.
template <class T, int N>
__global__ void __launch_bounds__(kMaxThreads, 2) softmax_loss(const SoftmaxLossArguments args) {
  T* row = static_cast<T*>(args.logits) + int64_t{blockIdx.x} * args.stride;
  const int64_t target = args.targets[blockIdx.x];
  const int packs = args.stride / N;
  const auto load_logits = [&](int pack) {
    auto logits = load<N>(row + pack * N);
    if ((pack + 1) * N > args.classes) {
      for (int i = 0; i < N; ++i) logits[i] = pack * N + i < args.classes ? logits[i] : -INFINITY;
    }
    return logits;
  };

  const float2 nothing{-FLT_MAX, 0};
  float2 own = nothing;
  for (int pack = threadIdx.x; pack < packs; pack += blockDim.x) {
    const auto logits = load_logits(pack);
    float largest = own.x;
    for (int i = 0; i < N; ++i) largest = fmaxf(largest, logits[i]);
    own = {largest, own.y * fast_exp(own.x - largest)};
    for (int i = 0; i < N; ++i) own.y += fast_exp(logits[i] - largest);
  }
  const float2 all = block_reduce(own, nothing, join);
  if (threadIdx.x == 0) args.losses[blockIdx.x] = row_loss(row, target, args.classes, all.x, all.y);
  if (!args.differentiate) return;
  __syncthreads();  // the target's logit is read before it is overwritten

  const float scale = target < 0 ? 0 : args.scale;
  const float factor = scale / all.y;
  const int hit = static_cast<int>(target);
  for (int pack = packs - 1 - threadIdx.x; pack >= 0; pack -= blockDim.x) {
    auto values = load_logits(pack);
    for (int i = 0; i < N; ++i) {
      values[i] = factor * fast_exp(values[i] - all.x) - (pack * N + i == hit ? scale : 0);
    }
    store<N>(row + pack * N, values);
  }
}

}  // namespace

void run_cuda(const SoftmaxLossArguments& args, void* stream) {
  const int threads = args.stride > 16384 ? kMaxThreads : 128;
  with_element(args.element, [&]<class T>(T) {
    constexpr int kPack = 16 / sizeof(T);
    launch_kernel(args.stride % kPack == 0 ? softmax_loss<T, kPack> : softmax_loss<T, 1>,
                  blocks_for(args.rows, 1), threads, stream, args);
  });
}

}  // namespace phasor::ops
