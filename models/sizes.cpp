#include "models/sizes.h"

#include <fmt/format.h>

namespace phasor {

void ModelSizes::declare_sizes(Keys& keys) {
  keys.add("model.heads", heads, "Attention heads; default from the preset")
      .known_as({"n_head", "n_heads", "num_heads", "num_attention_heads"})
      .between(1, 1024)
      .default_value.reset();
  keys.add("model.width", width, "Hidden size; default from the preset")
      .known_as({"n_embd", "d_model", "dim", "hidden_size", "embed_dim"})
      .between(1, 65536)
      .default_value.reset();
  keys.add("model.dropout", dropout, "Dropout on embeddings and residual branches")
      .at_least(0)
      .below(1);
}

void ModelSizes::check_sizes(const Config& config) const {
  if (width % heads == 0) return;
  int64_t fewer = heads;
  int64_t more = heads;
  while (width % fewer != 0) --fewer;
  while (more <= width && width % more != 0) ++more;
  config.refuse("model.heads", fmt::format("does not divide model.width = {}; try {}{}", width,
                                           fewer, more > width ? "" : fmt::format(" or {}", more)));
}

void declare_layers(Keys& keys, int64_t& layers) {
  keys.add("model.layers", layers, "Transformer blocks; default from the preset")
      .known_as({"n_layer", "n_layers", "num_layers", "num_hidden_layers", "depth"})
      .between(1, 512)
      .default_value.reset();
}

Presets::value_type make_preset(const std::string& name,
                                const std::vector<std::string>& assignments) {
  Settings settings = parse_overrides(assignments);
  for (auto& [key, setting] : settings) setting.origin = "preset " + name;
  return {name, settings};
}

}  // namespace phasor
