#pragma once

#include "platform/parameters/parameter.h"

namespace phasor::ops {

/// The rows of `table` that int64 `indices` name, as fp32 [..., width]. Backward adds to those rows
/// of the sink only, and makes no gradient the size of the table.
at::Tensor embedding(const at::Tensor& indices, const Parameter& table);

}  // namespace phasor::ops
