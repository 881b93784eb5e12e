#include "models/gpt2/gpt2_options.h"

namespace phasor {

const Presets& gpt2_presets() {
  static const Presets presets{
      make_preset("gpt2-tiny",
                  {"model.layers=6", "model.heads=8", "model.width=512", "encoding.name=learned"}),
      make_preset("gpt2-small", {"model.layers=12", "model.heads=12", "model.width=768",
                                 "encoding.name=learned"}),
      make_preset("gpt2-medium", {"model.layers=24", "model.heads=16", "model.width=1024",
                                  "encoding.name=learned"})};
  return presets;
}

void Gpt2Options::declare(Keys& keys) {
  declare_layers(keys, layers);
  declare_sizes(keys);
}

}  // namespace phasor
