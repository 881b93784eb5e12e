#pragma once

#include <ATen/core/Tensor.h>

#include <array>
#include <optional>
#include <string>

#include "platform/attention/tokens.h"

namespace phasor {

/// The weights of position, frame, row and column.
using AxisMix = std::array<double, 4>;

/// Reads a sum such as `row` or `0.5*row - column`.
std::optional<AxisMix> parse_axis_mix(const std::string& text);

/// The new tokens' place on the four axes, float64 [rows, tokens, 4]. Text has its position on all.
at::Tensor axis_values(const Tokens& tokens);

}  // namespace phasor
