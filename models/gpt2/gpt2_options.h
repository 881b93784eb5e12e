#pragma once

#include <optional>
#include <string>

#include "platform/config/config.h"

namespace phasor {

struct Gpt2Options {
  int64_t layers = 0;
  int64_t heads = 0;
  int64_t width = 0;
  double dropout = 0;

  void declare(Keys& keys);
  /// Refuses sizes that do not fit together.
  void check(const Config& config) const;
};

/// By name: the values that each preset gives to keys that are not set.
const std::map<std::string, Settings>& gpt2_presets();

}  // namespace phasor
