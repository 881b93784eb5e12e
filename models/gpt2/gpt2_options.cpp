#include "models/gpt2/gpt2_options.h"

#include <fmt/format.h>

namespace phasor {
namespace {

std::pair<std::string, Settings> preset(const std::string& name, int64_t layers, int64_t heads,
                                        int64_t width) {
  const std::string origin = "preset " + name;
  return {name,
          {{"model.layers", {{layers}, origin}},
           {"model.heads", {{heads}, origin}},
           {"model.width", {{width}, origin}},
           {"encoding.name", {{std::string("learned")}, origin}}}};
}

}  // namespace

const std::map<std::string, Settings>& gpt2_presets() {
  static const std::map<std::string, Settings> presets{preset("gpt2-tiny", 6, 8, 512),
                                                       preset("gpt2-small", 12, 12, 768),
                                                       preset("gpt2-medium", 24, 16, 1024)};
  return presets;
}

void Gpt2Options::declare(Keys& keys) {
  keys.add("model.layers", layers, "Blocks; from the preset").between(1, 512).fallback.reset();
  keys.add("model.heads", heads, "Attention heads; from the preset")
      .between(1, 1024)
      .fallback.reset();
  keys.add("model.width", width, "Channels per token; from the preset")
      .between(1, 65536)
      .fallback.reset();
  keys.add("model.dropout", dropout, "On embeddings and residual branches").at_least(0).below(1);
}

void Gpt2Options::check(const Config& config) const {
  if (width % heads == 0) return;
  int64_t fewer = heads;
  int64_t more = heads;
  while (width % fewer != 0) --fewer;
  while (more <= width && width % more != 0) ++more;
  config.refuse("model.heads", fmt::format("does not divide model.width = {}; try {}{}", width,
                                           fewer, more > width ? "" : fmt::format(" or {}", more)));
}

}  // namespace phasor
