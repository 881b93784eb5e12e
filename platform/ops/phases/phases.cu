#include "platform/device/kernel/cuda.cuh"
#include "platform/ops/phases/kernel.h"

// A block takes one sequence. Its lanes are pairs, and each warp takes a span of tokens: it first
// totals its span, so that every warp knows the sum at which its own span starts.
namespace phasor::ops {
namespace {

constexpr int kSpans = 8;

struct Span {
  int64_t sample, head, begin, end;

  __device__ explicit Span(const PhaseArguments& args)
      : sample(blockIdx.x / args.heads),
        head(blockIdx.x % args.heads),
        begin(args.tokens * threadIdx.y / kSpans),
        end(args.tokens * (threadIdx.y + 1) / kSpans) {}
};

/// The sum of `own` over the spans from `first` up to `last`, for this lane.
__device__ double sum_spans(double own, unsigned first, unsigned last) {
  __shared__ double totals[kSpans][kWarp];
  __syncthreads();
  totals[threadIdx.y][threadIdx.x] = own;
  __syncthreads();
  double sum = 0;
  for (unsigned span = first; span < last; ++span) sum += totals[span][threadIdx.x];
  return sum;
}

__global__ void phases_forward(const PhaseArguments args) {
  const Span span(args);
  for (int first = 0; first < args.pairs; first += kWarp) {
    const int j = first + static_cast<int>(threadIdx.x);
    const auto step = [&](int64_t token) {
      return args.weight(span.sample, token) *
             integer_power(__ldg(args.ratios + args.entry(span.sample, token, span.head)), j);
    };
    double sum = 0;
#pragma unroll 4
    for (int64_t token = span.begin; token < span.end; ++token) sum += step(token);
    sum = sum_spans(sum, 0, threadIdx.y);
    if (j >= args.pairs) continue;
#pragma unroll 4
    for (int64_t token = span.begin; token < span.end; ++token) {
      sum += step(token);
      args.phases[args.entry(span.sample, token, span.head) * args.pairs + j] =
          static_cast<float>(wrap_angle(sum));
    }
  }
}

// A gradient is not reduced modulo 2 pi, so fp32 is enough for it.
__global__ void phases_backward(const PhaseArguments args) {
  const Span span(args);
  for (int first = 0; first < args.pairs; first += kWarp) {
    const int j = first + static_cast<int>(threadIdx.x);
    const auto gradient = [&](int64_t token) {
      const int64_t entry = args.entry(span.sample, token, span.head);
      return j < args.pairs ? __ldg(args.phases + entry * args.pairs + j) : 0.0F;
    };
    float own = 0;
#pragma unroll 8
    for (int64_t token = span.begin; token < span.end; ++token) own += gradient(token);
    auto later = static_cast<float>(sum_spans(own, threadIdx.y + 1, kSpans));

    // A warp fills a tile of tokens by pairs, and then each lane totals one token.
    __shared__ float tiles[kSpans][kWarp][kWarp + 1];
    auto& tile = tiles[threadIdx.y];
    for (int64_t last = span.end - 1; last >= span.begin; last -= kWarp) {
      const int64_t mine = last - threadIdx.x;
      const bool inside = mine >= span.begin;
      const int64_t entry = args.entry(span.sample, mine, span.head);
      const float ratio = inside ? static_cast<float>(args.ratios[entry]) : 0;
#pragma unroll 8
      for (int i = 0; i < kWarp; ++i) {
        later += last - i >= span.begin ? gradient(last - i) : 0;
        tile[i][threadIdx.x] = later * power_slope(__shfl_sync(~0U, ratio, i), j);
      }
      __syncwarp();
      float total = 0;
      for (int pair = 0; pair < kWarp; ++pair) total += tile[threadIdx.x][pair];
      __syncwarp();
      if (!inside) continue;
      args.ratio_gradient[entry] =
          (first == 0 ? 0 : args.ratio_gradient[entry]) + total * args.weight(span.sample, mine);
    }
  }
}

}  // namespace

void run_cuda(const PhaseArguments& args, void* stream) {
  launch_kernel(args.ratio_gradient == nullptr ? phases_forward : phases_backward,
                blocks_for(args.sequences(), 1), dim3(kWarp, kSpans), stream, args);
}

}  // namespace phasor::ops
