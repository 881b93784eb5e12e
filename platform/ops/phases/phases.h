#pragma once

#include <ATen/core/Tensor.h>

namespace phasor::ops {

/// Angles that accumulate along a sequence: entry j at token m is the sum over s <= m of
/// `ratios[s]` to the power j, where tokens that are not `counted` add nothing.
///
/// Takes float64 `ratios` [batch, tokens, heads] and bool `counted` [batch or 1, tokens], which may
/// be undefined. Sums in float64, and returns fp32 [batch, tokens, heads, pairs] within [-pi, pi].
at::Tensor power_phases(const at::Tensor& ratios, const at::Tensor& counted, int64_t pairs);

/// The same angles within [-pi, pi], as fp32. A cast alone would lose the digits that matter.
at::Tensor wrap_angles(const at::Tensor& angles);

}  // namespace phasor::ops
