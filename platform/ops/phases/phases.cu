#include "platform/ops/kernel/cuda.cuh"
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

__global__ void phases_backward(const PhaseArguments args) {
  const Span span(args);
  for (int first = 0; first < args.pairs; first += kWarp) {
    const int j = first + static_cast<int>(threadIdx.x);
    const auto gradient = [&](int64_t token) {
      const int64_t entry = args.entry(span.sample, token, span.head);
      return j < args.pairs ? __ldg(args.phases + entry * args.pairs + j) : 0.0F;
    };
    double later = 0;
#pragma unroll 8
    for (int64_t token = span.begin; token < span.end; ++token) later += gradient(token);
    later = sum_spans(later, threadIdx.y + 1, kSpans);
#pragma unroll 4
    for (int64_t token = span.end - 1; token >= span.begin; --token) {
      const int64_t entry = args.entry(span.sample, token, span.head);
      later += gradient(token);
      double total = later * power_slope(__ldg(args.ratios + entry), j);
      for (int distance = kWarp / 2; distance > 0; distance /= 2) {
        total += __shfl_xor_sync(~0U, total, distance);
      }
      if (threadIdx.x != 0) continue;
      total *= args.weight(span.sample, token);
      args.ratio_gradient[entry] = first == 0 ? total : args.ratio_gradient[entry] + total;
    }
  }
}

}  // namespace

void run_cuda(const PhaseArguments& args, void* stream) {
  launch_kernel(args.ratio_gradient == nullptr ? phases_forward : phases_backward,
                blocks_for(args.sequences(), 1), dim3(kWarp, kSpans), stream, args);
}

}  // namespace phasor::ops
