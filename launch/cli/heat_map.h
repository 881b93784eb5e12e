#pragma once

#include <ATen/core/Tensor.h>

#include <string>

namespace phasor {

/// A matrix as shaded cells and a legend. Over 48 rows or columns, a cell is the mean of several.
std::string heat_map(const at::Tensor& matrix, bool colour);

}  // namespace phasor
