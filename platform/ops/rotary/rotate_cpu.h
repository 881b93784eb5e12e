#pragma once

#include <algorithm>

#include "platform/device/kernel/cpu.h"
#include "platform/ops/rotary/kernel.h"

/// Rotating whole heads on a CPU, in loops over their pairs that compilers make vectors of.
namespace phasor::ops {

/// A cosine and a sine for each pair of a head.
struct CosSin {
  float* cosines;
  float* sines;

  /// `angle(pair)` is fp32.
  template <class Angle>
  PHASOR_SHARED void set(int64_t pairs, float direction, float magnitude,
                         const Angle& angle) const {
    PHASOR_EACH_LANE
    for (int64_t i = 0; i < pairs; ++i) {
      sine_cosine(angle(i), sines[i], cosines[i]);
      cosines[i] *= magnitude;
      sines[i] *= magnitude * direction;
    }
  }
};

/// Pair i is channel `kStep` i and its partner.
template <class T, int kStep>
PHASOR_SHARED void rotate_pairs(const T* from, T* to, const T* rotated, int64_t pairs,
                                CosSin cos_sin, float* angle_gradient) {
  const int64_t partner = kStep == 1 ? pairs : 1;
  if (rotated != nullptr) {
    // The derivative of a rotated (x, y) by its angle is (-y, x).
    PHASOR_EACH_LANE
    for (int64_t i = 0; i < pairs; ++i) {
      angle_gradient[i] += (widen(from[(kStep * i) + partner]) * widen(rotated[kStep * i])) -
                           (widen(from[kStep * i]) * widen(rotated[(kStep * i) + partner]));
    }
  }
  PHASOR_EACH_LANE
  for (int64_t i = 0; i < pairs; ++i) {
    const float x = widen(from[kStep * i]);
    const float y = widen(from[(kStep * i) + partner]);
    const float cosine = cos_sin.cosines[i];
    const float sine = cos_sin.sines[i];
    to[kStep * i] = narrow<T>((x * cosine) - (y * sine));
    to[(kStep * i) + partner] = narrow<T>((x * sine) + (y * cosine));
  }
}

/// Prefetches for `rotate_group`, whose strides are too large for the hardware prefetcher.
template <class T>
PHASOR_SHARED void prefetch_heads(const RotatedHeads& args, int64_t batch, int64_t token,
                                  int64_t head) {
  const auto prefetch = [&](const Heads& heads, int64_t of) PHASOR_INLINE {
    for (uint32_t i = 0; heads.data != nullptr && i < args.head_dim; i += 64 / sizeof(T))
      __builtin_prefetch(heads.at<T>(batch, token, of) + i);
  };
  prefetch(args.key.input, head);
  prefetch(args.key.rotated, head);
  prefetch(args.query.input, head * args.group);
  prefetch(args.query.rotated, head * args.group);
}

/// Rotates a token's key head and its group of query heads, and adds to their angles' gradient.
template <class T>
PHASOR_SHARED void rotate_group(const RotatedHeads& args, int64_t batch, int64_t token,
                                int64_t head, CosSin cos_sin, float* angle_gradient) {
  const int64_t pairs = args.pairs;
  for (int64_t member = -1; member < args.group; ++member) {
    const RotatedHeads::Side& side = member < 0 ? args.key : args.query;
    const int64_t own = member < 0 ? head : (head * args.group) + member;
    const T* from = side.input.at<T>(batch, token, own);
    T* to = side.output.at<T>(batch, token, own);
    const T* rotated =
        side.rotated.data != nullptr ? side.rotated.at<T>(batch, token, own) : nullptr;
    args.halves ? rotate_pairs<T, 1>(from, to, rotated, pairs, cos_sin, angle_gradient)
                : rotate_pairs<T, 2>(from, to, rotated, pairs, cos_sin, angle_gradient);
    if (from != to) std::copy(from + (2 * pairs), from + args.head_dim, to + (2 * pairs));
  }
  if (args.value.input.data == nullptr) return;
  std::copy_n(args.value.input.at<T>(batch, token, head), args.head_dim,
              args.value.output.at<T>(batch, token, head));
}

}  // namespace phasor::ops
