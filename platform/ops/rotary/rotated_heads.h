#pragma once

#include "platform/ops/projection/change.h"
#include "platform/ops/rotary/kernel.h"
#include "platform/ops/rotary/rotary.h"

namespace phasor::ops {

/// A move as the rotary kernels take it. `rotated` is undefined unless angles want a gradient.
RotatedHeads rotated_heads(const Move& move, const QueryKey& rotated, int64_t pairs,
                           Pairing pairing);

}  // namespace phasor::ops
