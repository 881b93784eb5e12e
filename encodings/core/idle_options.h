#pragma once

#include "encodings/core/setup.h"
#include "platform/config/config.h"

namespace phasor {

/// `Key::only_if` for a condition on the model or its layout, which `declare` does not know.
template <class Options>
void options_only_if(const EncodingSetup& setup, const std::vector<std::string>& names,
                     const std::string& condition, bool holds) {
  if (holds) return;
  Options options;
  Keys keys(setup.option_prefix);
  options.declare(keys);
  for (const std::string& name : names) keys.at(name).only_if(condition, [] { return false; });
  Config(setup.config).apply(keys);
}

}  // namespace phasor
