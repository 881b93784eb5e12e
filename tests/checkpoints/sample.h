#pragma once

#include <ATen/ATen.h>

#include <algorithm>
#include <fstream>

#include "checkpoints/checkpoint.h"

namespace phasor::test {

/// A checkpoint whose weights all equal its step.
inline Checkpoint sample_checkpoint(int64_t step, std::optional<double> score = {}) {
  return {.step = step,
          .state = {{"position", step * 8}, {"third", 1.0 / 3}},
          .score = score,
          .groups = {{"model", {{"w", at::full({4, 3}, step, at::kFloat)}}},
                     {"adam_mean", {{"w", at::zeros({4, 3})}}}},
          .files = {{"config.toml", "seed = 1\n"}}};
}

inline void flip_bit(const fs::path& path, size_t byte) {
  std::string bytes = read_file(path, 1 << 20);
  bytes.at(byte) ^= 1;
  std::ofstream(path, std::ios::binary) << bytes;
}

inline std::vector<std::string> names_in(const fs::path& folder) {
  std::vector<std::string> names;
  for (const auto& entry : fs::directory_iterator(folder)) names.push_back(entry.path().filename());
  std::ranges::sort(names);
  return names;
}

}  // namespace phasor::test
