#pragma once

#include "platform/parameters/parameter.h"

namespace phasor::ops {

struct Normalised {
  at::Tensor stream;  ///< fp32.
  at::Tensor output;  ///< In the precision asked for.
};

/// Adds `branch` to the fp32 residual `stream` [..., width], and takes the LayerNorm of the sum, in
/// one pass. `branch` is undefined or has the output's precision; `weight` and `bias` are fp32.
Normalised add_norm(const at::Tensor& stream, const at::Tensor& branch, const Parameter& weight,
                    const Parameter& bias, double epsilon, at::ScalarType precision);

}  // namespace phasor::ops
