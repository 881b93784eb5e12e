#pragma once

#include "platform/ops/phases/kernel.h"
#include "platform/ops/rotary/kernel.h"

namespace phasor::ops {

/// The kernels rotate all channels, and need a power of two of at least this many pairs.
inline constexpr int kGatedPack = 4;

struct GatedRotaryArguments {
  RotatedHeads heads;
  const float* logits;    // [batch, tokens, key_heads]
  const float* bias;      // [key_heads]
  const bool* counted;    // [batch, tokens], or null
  double* ratios;         // like the logits; forward writes them
  float* logit_gradient;  // zeros like the logits; null in forward

  PHASOR_SHARED int64_t entry(const RotaryPlace& place) const {
    return (((place.batch * heads.tokens) + place.token) * heads.key_heads) + place.head;
  }
  PHASOR_SHARED void write_ratio(const RotaryPlace& place) const {
    const double logit = double{logits[entry(place)]} + bias[place.head];
    ratios[entry(place)] = 1 / ((logit > 20 ? logit : log1p(exp(logit))) + 1);
  }
  /// Takes the derivative of the loss by the log of the token's ratio.
  PHASOR_SHARED void add_gradient(const RotaryPlace& place, float shares) const {
    const int64_t at = entry(place);
    logit_gradient[at] -=
        static_cast<float>(ratios[at]) * logistic(logits[at] + bias[place.head]) * shares;
  }
};

void run_cpu(const GatedRotaryArguments& args);
void run_cuda(const GatedRotaryArguments& args, void* stream);

/// What a token adds to the phases of a pack of pairs.
PHASOR_SHARED Pack<double, kGatedPack> phase_steps(const GatedRotaryArguments& args,
                                                   const RotaryPlace& place) {
  const double ratio = args.ratios[args.entry(place)];
  const bool counts =
      args.counted == nullptr || args.counted[(place.batch * args.heads.tokens) + place.token];
  Pack<double, kGatedPack> steps;
  steps[0] = counts ? integer_power(ratio, static_cast<int>(place.first)) : 0;
  double factor = ratio;
  for (int done = 1; done < kGatedPack; done *= 2, factor *= factor) {
    for (int i = 0; i < done; ++i) steps[done + i] = steps[i] * factor;
  }
  return steps;
}

}  // namespace phasor::ops
