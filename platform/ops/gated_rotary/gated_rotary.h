#pragma once

#include "platform/ops/rotary/rotary.h"
#include "platform/parameters/parameter.h"

namespace phasor::ops {

/// Each token and key head has the ratio 1 / (softplus(logit + bias) + 1).
struct Gates {
  at::Tensor logits;      // fp32 [batch, tokens, key_heads]
  const Parameter* bias;  // fp32 [key_heads]
  at::Tensor counted;     // as `power_phases` takes it

  /// float64.
  at::Tensor ratios() const;
};

/// Rotates by the `power_phases` of the gates' ratios, in one kernel that stores no phases.
QueryKeyValue rotate_by_gates(const Projection& projection, const Gates& gates, int64_t pairs,
                              Pairing pairing);

}  // namespace phasor::ops
