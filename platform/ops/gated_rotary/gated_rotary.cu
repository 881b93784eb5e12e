// A block takes one key head of one sample. Its threads are packs of pairs by spans of tokens. Each
// first totals its span, so that all know the phases at which their own begins.

#include "platform/device/kernel/cuda.cuh"
#include "platform/ops/gated_rotary/kernel.h"
#include "platform/ops/rotary/pairs.cuh"

namespace phasor::ops {
namespace {

/// The derivative of the loss by the log of a token's ratio, given the gradient of all phases from
/// that token on.
PHASOR_SHARED float logit_share(const Pack<double, kGatedPack>& steps,
                                const Pack<float, kGatedPack>& later, int64_t first) {
  Pack<float, kGatedPack> shares;
  for (int i = 0; i < kGatedPack; ++i)
    shares[i] =
        later[i] * static_cast<float>(steps[i]) * static_cast<float>(static_cast<int>(first) + i);
  for (int half = kGatedPack / 2; half > 0; half /= 2) {
    for (int i = 0; i < half; ++i) shares[i] += shares[half + i];
  }
  return shares[0];
}

/// Walks a pack of pairs of one head along the tokens.
template <class T>
struct PhaseWalk {
  Pack<double, kGatedPack> phases{};
  Pack<float, kGatedPack> later{};  // the gradient of the phases that backward has passed

  PHASOR_SHARED void advance(const GatedRotaryArguments& args, const RotaryPlace& place) {
    const auto steps = phase_steps(args, place);
    for (int i = 0; i < kGatedPack; ++i) phases[i] += steps[i];
  }
  PHASOR_SHARED void rotate_token(const GatedRotaryArguments& args, const RotaryPlace& place,
                                  float direction) {
    Pack<float, kGatedPack> angles;
    for (int i = 0; i < kGatedPack; ++i) angles[i] = static_cast<float>(wrap_angle(phases[i]));
    rotate_place<T, kGatedPack>(args.heads, place, rotate_by(angles, direction, 1), later);
  }
  /// Rotates the gradients back, steps before the token, and returns its `logit_share`.
  PHASOR_SHARED float retreat(const GatedRotaryArguments& args, const RotaryPlace& place) {
    rotate_token(args, place, -1);
    const auto steps = phase_steps(args, place);
    for (int i = 0; i < kGatedPack; ++i) phases[i] -= steps[i];
    return logit_share(steps, later, place.first);
  }
};

/// The sum of `own` over the spans from `first` up to `last`, for this thread's pack.
template <class Real>
__device__ Pack<Real, kGatedPack> sum_of_spans(const Pack<Real, kGatedPack>& own, unsigned first,
                                               unsigned last) {
  __shared__ Real totals[kGatedPack][kThreads];
  for (int i = 0; i < kGatedPack; ++i) totals[i][threadIdx.y * blockDim.x + threadIdx.x] = own[i];
  __syncthreads();
  Pack<Real, kGatedPack> sum{};
  for (unsigned span = first; span < last; ++span) {
    for (int i = 0; i < kGatedPack; ++i) sum[i] += totals[i][span * blockDim.x + threadIdx.x];
  }
  return sum;
}

/// All threads of a warp call this together.
__device__ void add_shares(const GatedRotaryArguments& args, const RotaryPlace& place,
                           float share) {
  for (unsigned distance = blockDim.x / 2; distance > 0; distance /= 2)
    share += __shfl_xor_sync(~0U, share, distance);
  if (threadIdx.x == 0 && place.token < args.heads.tokens) args.add_gradient(place, share);
}

template <class T, bool kBackward>
__global__ void __launch_bounds__(kThreads, 2)
    gated_rotary(const __grid_constant__ GatedRotaryArguments args) {
  const unsigned tokens = args.heads.tokens;
  const unsigned length = (tokens + blockDim.y - 1) / blockDim.y;
  const unsigned begin = threadIdx.y * length;
  const unsigned end = begin + length < tokens ? begin + length : tokens;
  const auto at = [&](unsigned token) {
    return RotaryPlace{blockIdx.x / args.heads.key_heads, token, blockIdx.x % args.heads.key_heads,
                       threadIdx.x * kGatedPack};
  };
  if constexpr (!kBackward) {
    for (unsigned token = begin + threadIdx.x; token < end; token += blockDim.x)
      args.write_ratio(at(token));
    __syncthreads();
  }
  PhaseWalk<T> walk;
  for (unsigned token = begin; token < end; ++token) walk.advance(args, at(token));
  walk.phases = sum_of_spans(walk.phases, 0, threadIdx.y + (kBackward ? 1 : 0));
  if constexpr (!kBackward) {
    for (unsigned token = begin; token < end; ++token) {
      walk.advance(args, at(token));
      walk.rotate_token(args, at(token), 1);
    }
  } else {
    for (unsigned token = begin + length; token-- > begin;)
      add_shares(args, at(token), token < end ? walk.retreat(args, at(token)) : 0);
    // The later spans' share needs no second reading of the heads.
    const auto later = sum_of_spans(walk.later, threadIdx.y + 1, blockDim.y);
    for (unsigned token = begin; token < begin + length; ++token) {
      const RotaryPlace place = at(token);
      add_shares(args, place,
                 token < end ? logit_share(phase_steps(args, place), later, place.first) : 0);
    }
  }
}

}  // namespace

void run_cuda(const GatedRotaryArguments& args, void* stream) {
  const unsigned packs = args.heads.packs(kGatedPack);
  with_element(args.heads.element, [&]<class T>(T) {
    launch_kernel(args.logit_gradient != nullptr ? gated_rotary<T, true> : gated_rotary<T, false>,
                  args.heads.batch * args.heads.key_heads, dim3(packs, kThreads / packs), stream,
                  args);
  });
}

}  // namespace phasor::ops
