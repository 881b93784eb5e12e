#pragma once

#include "encodings/core/registry.h"

namespace phasor {

/// The `[encoding]` table of a config: which encodings, with which options, in which layers.
struct EncodingChoice {
  struct Part {
    std::string name;
    std::string option_prefix;
    std::string layers_key;
    std::vector<int64_t> layers;  ///< Empty for all.
    EncodingBuilder build;
  };

  std::string name;
  std::vector<int64_t> layers;
  std::vector<Part> parts;

  void declare(Keys& keys);
};

/// Reads `encoding.name`, then the options of each encoding in it.
EncodingChoice read_encoding_choice(Config& config);

}  // namespace phasor
