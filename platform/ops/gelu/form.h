#pragma once

#include <cstdint>

namespace phasor::ops {

/// x times the normal distribution function of x, or GPT-2's or CLIP's approximation of that.
enum class GeluForm : uint8_t { Tanh, Exact, Quick };

inline constexpr float kQuickGeluScale = 1.702F;

}  // namespace phasor::ops
