#pragma once

#include <ATen/core/Tensor.h>

namespace phasor::ops {

/// phases[m, j] = sum over counted tokens s <= m of ratios[s]^j.
///
/// Takes float64 `ratios` [batch, tokens, heads] and bool `counted` [batch or 1, tokens], which may
/// be undefined. Sums in float64, and returns fp32 [batch, tokens, heads, pairs] within [-pi, pi].
at::Tensor power_phases(const at::Tensor& ratios, const at::Tensor& counted, int64_t pairs);

/// Reduces angles to [-pi, pi], then casts to fp32. Casting first would lose precision.
at::Tensor wrap_angles(const at::Tensor& angles);

}  // namespace phasor::ops
