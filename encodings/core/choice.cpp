#include "encodings/core/choice.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "encodings/plugins/load.h"
#include "platform/core/error.h"
#include "platform/core/text.h"

namespace phasor {
namespace {

struct PartLayers {
  std::optional<std::vector<int64_t>> layers;

  void declare(Keys& keys) { keys.add("layers", layers, "Overrides encoding.layers").at_least(0); }
};

std::vector<std::string> part_names(const std::string& text, const Config& config) {
  std::vector<std::string> known;
  for (const auto& [name, kind] : encoding_kinds()) known.push_back(name);
  std::vector<std::string> names;
  for (const std::string& part : split(text, '+')) {
    const std::string name = to_lower(trim(part));
    if (!encoding_kinds().contains(name)) {
      config.refuse(
          "encoding.name",
          fmt::format("is not an encoding; the nearest is {} (see `phasor encodings list`)",
                      nearest(name, known)));
    }
    if (std::ranges::count(names, name) > 0) {
      config.refuse("encoding.name", fmt::format("names {} twice", name));
    }
    names.push_back(name);
  }
  return names;
}

}  // namespace

void EncodingChoice::declare(Keys& keys) {
  keys.add("plugins", plugins, "Libraries with more encodings").may_change();
  keys.add("encoding.name", name, "An encoding, or several joined by +; the preset has a default")
      .fallback.reset();
  keys.add("encoding.layers", layers, "The layers, from 0, that it acts in; empty for all")
      .at_least(0);
}

std::map<std::string, std::string> EncodingChoice::plugin_checksums() const {
  std::map<std::string, std::string> checksums;
  for (const Part& part : parts) {
    const std::string& checksum = encoding_kinds().at(part.name).checksum;
    if (!checksum.empty()) checksums[part.name] = checksum;
  }
  return checksums;
}

void EncodingChoice::require_listed_plugins(const Config& config) const {
  for (const auto& [part, checksum] : plugin_checksums()) {
    if (std::ranges::count(plugins, checksum, load_plugin) > 0) continue;
    config.refuse("encoding.name",
                  fmt::format("needs {} among its plugins", encoding_kinds().at(part).plugin));
  }
}

bool is_known_encoding(const std::string& name, bool built_in) {
  return std::ranges::all_of(split(name, '+'), [&](const std::string& part) {
    const auto kind = encoding_kinds().find(to_lower(trim(part)));
    return kind != encoding_kinds().end() && (!built_in || kind->second.plugin.empty());
  });
}

EncodingChoice read_encoding_choice(Config& config, Settings defaults) {
  auto choice = config.read<EncodingChoice>();
  for (const fs::path& plugin : choice.plugins) {
    try {
      load_plugin(plugin);
    } catch (const UserError& error) {
      config.refuse("plugins", fmt::format("cannot be used: {}", error.what()));
    }
  }
  const OptionReader fill = [&](const Keys& keys) { config.apply(keys); };
  const std::vector<std::string> names = part_names(choice.name, config);
  choice.name = fmt::format("{}", fmt::join(names, "+"));
  config.resolve("encoding.name", {choice.name});
  const Settings for_rotary = extract(defaults, "any.");
  for (const std::string& name : names) {
    const std::string prefix = names.size() == 1 ? "encoding." : "encoding." + name + ".";
    for (const auto& [option, setting] : extract(defaults, name + "."))
      config.add_defaults({{prefix + option, setting}});
    const std::vector<Key> options = encoding_kinds().at(name).keys("");
    const auto takes = [&](const std::string& option) {
      return std::ranges::count(options, option, &Key::name) > 0;
    };
    for (const auto& [option, setting] : for_rotary) {
      if (takes("pairing") && takes(option)) config.add_defaults({{prefix + option, setting}});
    }
    const auto own = names.size() == 1 ? std::nullopt : config.read<PartLayers>(prefix).layers;
    choice.parts.push_back({name, prefix, own ? prefix + "layers" : "encoding.layers",
                            own.value_or(choice.layers),
                            encoding_kinds().at(name).read(fill, prefix)});
  }
  return choice;
}

}  // namespace phasor
