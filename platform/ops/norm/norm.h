#pragma once

#include "platform/parameters/parameter.h"

namespace phasor::ops {

struct Normalised {
  at::Tensor stream;  ///< fp32.
  at::Tensor output;  ///< In the precision asked for.
};

/// Factors on a residual branch. Both are fp32, and either may be missing.
struct BranchScale {
  const Parameter* gain = nullptr;  ///< [width]: LayerScale.
  at::Tensor kept;                  ///< [batch]: stochastic depth.
};

/// The fp32 residual `stream` [batch, ..., width] plus the scaled `branch`, if that is defined.
at::Tensor add_branch(const at::Tensor& stream, const at::Tensor& branch, const BranchScale& scale);

/// That sum and its LayerNorm, or without a `bias` its RMSNorm, in one pass. `branch` has the
/// output's precision; `weight` and `bias` are fp32.
Normalised add_norm(const at::Tensor& stream, const at::Tensor& branch, const Parameter& weight,
                    const Parameter* bias, double epsilon, at::ScalarType precision,
                    const BranchScale& scale = {});

}  // namespace phasor::ops
