#pragma once

#include "models/sizes.h"

namespace phasor {

struct Gpt2Options : ModelSizes {
  int64_t layers = 0;

  void declare(Keys& keys);
};

const Presets& gpt2_presets();

}  // namespace phasor
