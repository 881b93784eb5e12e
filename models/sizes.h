#pragma once

#include <map>

#include "platform/config/config.h"

namespace phasor {

/// The keys that every transformer has.
struct ModelSizes {
  int64_t heads = 0;
  int64_t width = 0;
  double dropout = 0;

  void declare_sizes(Keys& keys);
  /// Refuses sizes that do not fit together.
  void check_sizes(const Config& config) const;
};

void declare_layers(Keys& keys, int64_t& layers);

/// By name: the values that each preset gives to keys that are not set. For options of
/// encodings, see `inherited_option`.
using Presets = std::map<std::string, Settings>;

/// From `key=value` assignments.
Presets::value_type make_preset(const std::string& name,
                                const std::vector<std::string>& assignments);

}  // namespace phasor
