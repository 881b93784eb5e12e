#pragma once

#include "platform/parameters/parameter.h"

namespace phasor::ops {

/// table[indices] as fp32 [..., width], for int64 `indices`. Backward adds to those rows of the
/// accumulator only, and makes no temporary the size of the table.
at::Tensor embedding(const at::Tensor& indices, const Parameter& table);

}  // namespace phasor::ops
