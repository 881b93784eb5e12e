#pragma once

#include "encodings/check/test_model.h"

namespace phasor {

inline constexpr double kGradientTolerance = 0.02;

/// Compares autograd with central differences, for the input and for each of the encoding's
/// parameters, with its loss terms included. Returns the largest relative error, and throws with
/// the tensor's name if that is over the tolerance.
double gradient_error(const Subject& subject, const Layout& layout);

}  // namespace phasor
