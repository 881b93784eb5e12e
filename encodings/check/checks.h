#pragma once

#include "encodings/check/test_model.h"

namespace phasor {

struct Finding {
  std::string check;
  std::string result;  ///< "passed", "FAILED", "not claimed" or "not applicable".
  std::string detail;
};

/// Runs every check of docs/plugins.md. An encoding that serves none of their layouts is a
/// UserError.
std::vector<Finding> check_encoding(const Subject& subject);

/// Each encoding of the choice, `none` aside, changes the output or the loss's gradient by itself.
std::string check_effect(const Subject& subject, const std::vector<Layout>& layouts);

/// Each of the encodings' parameters gets a gradient.
std::string check_parameters(const Subject& subject, const std::vector<Layout>& layouts);

inline constexpr double kGradientTolerance = 0.02;

/// Compares autograd with central differences, for the input and for each of the encoding's
/// parameters, with its loss terms included. Returns the largest relative error, and throws with
/// the tensor's name if that is over the tolerance.
double gradient_error(const Subject& subject, const Layout& layout);

}  // namespace phasor
