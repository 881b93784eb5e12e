#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace phasor {

using NamedTensors = std::map<std::string, at::Tensor>;

using Shapes = std::map<std::string, std::vector<int64_t>>;

/// A range of a flattened tensor's elements.
struct TensorPiece {
  int64_t first = 0;
  at::Tensor values;  ///< Of one dimension.
};
using NamedPieces = std::map<std::string, TensorPiece>;

/// Maps one of Phasor's parameters to its tensor in a Hugging Face model.
struct WeightMapping {
  std::string phasor_name;
  std::string hf_name;
  std::vector<int64_t> shape;  ///< In Phasor.
  bool transposed = false;
};

}  // namespace phasor
