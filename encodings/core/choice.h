#pragma once

#include "encodings/core/registry.h"
#include "platform/config/config.h"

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

  std::vector<fs::path> plugins;
  std::string name;
  std::vector<int64_t> layers;
  std::vector<Part> parts;

  void declare(Keys& keys);
  /// By name, for each part that comes from a plug-in: that file's checksum.
  std::map<std::string, std::string> plugin_checksums() const;
  /// Refuses a part from a plug-in that this process has loaded for another config only.
  void require_listed_plugins(const Config& config) const;
};

/// Whether every part of a name such as `a+b` is known. With `built_in`, without plug-ins.
bool is_known_encoding(const std::string& name, bool built_in);

/// Loads the `plugins`, reads `encoding.name`, then the options of each encoding in it. A model may
/// have `defaults` of its own for those, as `NAME.option`, or as `any.option` for each rotary
/// encoding that has the option.
EncodingChoice read_encoding_choice(Config& config, Settings defaults = {});

}  // namespace phasor
