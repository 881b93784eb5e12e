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
};

/// Whether every part of a name such as `a+b` is known. With `built_in`, without plug-ins.
bool is_known_encoding(const std::string& name, bool built_in);

/// Reads `encoding.name`, then the options of each encoding in it. Plug-ins must be loaded first.
EncodingChoice read_encoding_choice(Config& config);

/// The names under which a preset or a stored model offers a default for an option: to one
/// encoding, or to all that declare the option as `shared_by` a family. See `Config::inherit`.
inline std::string inherited_option(const std::string& encoding, const std::string& option) {
  return Config::kOffered + encoding + "." + option;
}
inline std::string inherited_family_option(const std::string& family, const std::string& option) {
  return inherited_option("family." + family, option);
}

}  // namespace phasor
