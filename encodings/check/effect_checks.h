#pragma once

#include "encodings/check/test_model.h"

/// Checks that an encoding has any effect. Each passes on the first of `layouts` that shows one and
/// returns a summary, or else throws with the name of the encoding or parameter.
namespace phasor {

/// Each encoding of the choice, `none` aside, changes the output or the loss's gradient by itself.
std::string check_effect(const Subject& subject, const std::vector<Layout>& layouts);

/// Each of the encodings' parameters gets a gradient.
std::string check_parameters(const Subject& subject, const std::vector<Layout>& layouts);

}  // namespace phasor
