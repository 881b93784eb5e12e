#pragma once

#include <cstdint>

namespace phasor::ops {

/// x * Phi(x), approximated by tanh as in GPT-2, exact, or approximated by a sigmoid as in CLIP.
enum class GeluForm : uint8_t { Tanh, Exact, Quick };

inline constexpr float kQuickGeluScale = 1.702F;

}  // namespace phasor::ops
