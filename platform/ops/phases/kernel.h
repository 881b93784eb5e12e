#pragma once

#include "platform/device/kernel/math.h"

namespace phasor::ops {

struct PhaseArguments {
  const double* ratios;    // [batch, tokens, heads]
  const bool* counted;     // [batch, tokens], or null
  float* phases;           // [batch, tokens, heads, pairs]; in backward, their gradient
  double* ratio_gradient;  // [batch, tokens, heads]; null in forward
  int64_t batch, tokens, heads, pairs;

  /// A sequence is one head of one sample.
  PHASOR_SHARED int64_t sequences() const { return batch * heads; }
  PHASOR_SHARED int64_t entry(int64_t sample, int64_t token, int64_t head) const {
    return (((sample * tokens) + token) * heads) + head;
  }
  PHASOR_SHARED double weight(int64_t sample, int64_t token) const {
    return counted == nullptr || counted[(sample * tokens) + token] ? 1 : 0;
  }
};

void run_cpu(const PhaseArguments& args);
void run_cuda(const PhaseArguments& args, void* stream);

inline constexpr int kMaxPhasePairs = 128;

/// For exponents below kMaxPhasePairs.
template <class Real>
PHASOR_SHARED Real integer_power(Real base, int exponent) {
  Real result = 1;
  for (int bit = 1; bit < kMaxPhasePairs; bit *= 2) {
    result *= (exponent & bit) != 0 ? base : Real{1};
    base *= base;
  }
  return result;
}

template <class Real>
PHASOR_SHARED Real power_slope(Real base, int exponent) {
  return exponent * integer_power(base, exponent > 0 ? exponent - 1 : 0);
}

}  // namespace phasor::ops
