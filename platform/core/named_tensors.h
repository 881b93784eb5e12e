#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace phasor {

using NamedTensors = std::map<std::string, at::Tensor>;

using Shapes = std::map<std::string, std::vector<int64_t>>;

/// A run of a tensor's elements, counted row by row.
struct TensorPiece {
  int64_t first = 0;
  at::Tensor values;  ///< Of one dimension.
};
using NamedPieces = std::map<std::string, TensorPiece>;

/// How another library stores one of our parameters.
struct WeightMapping {
  std::string ours;
  std::string theirs;
  std::vector<int64_t> shape;  ///< Ours.
  bool transposed = false;
};

}  // namespace phasor
