#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace phasor {

using NamedTensors = std::map<std::string, at::Tensor>;

/// How another library stores one of our parameters.
struct ForeignWeight {
  std::string ours;
  std::string theirs;
  std::vector<int64_t> shape;  ///< Ours.
  bool transposed = false;
};

}  // namespace phasor
