#include "launch/trainer/config/inherit.h"

#include "encodings/rotary/spectrum.h"
#include "launch/trainer/config/run_config.h"
#include "platform/core/error.h"

namespace phasor {
namespace {

/// A file need only be there. A folder holds a stored model.
bool is_readable(const fs::path& path) {
  try {
    if (!fs::is_regular_file(path)) read_checkpoint(find_checkpoint(path), {});
    return true;
  } catch (const UserError&) {
    return false;
  }
}

/// A stored model's plug-in is not loaded, so its `stored` options must show that it is rotary.
std::vector<Key> declared_options(const std::string& encoding, const Settings& stored) {
  if (is_known_encoding(encoding, /*built_in=*/true)) return encoding_kinds().at(encoding).keys("");
  const auto is_stored = [&](const Key& key) { return stored.contains(key.name); };
  return std::ranges::all_of(keys_of<RotaryOptions>(), is_stored) ? keys_of<RopeOptions>()
                                                                  : std::vector<Key>();
}

}  // namespace

std::optional<Settings> settings_at(const std::optional<fs::path>& path) {
  if (!path || !fs::exists(*path)) return std::nullopt;
  const fs::path folder = find_checkpoint(*path);
  const Checkpoint checkpoint = read_checkpoint(folder, {});
  Settings settings = stored_settings(checkpoint, folder);
  if (checkpoint.state.contains("vocabulary"))
    settings["model.vocabulary"] = {Value{checkpoint.state["vocabulary"].get<int64_t>()},
                                    folder.string()};
  return settings;
}

std::optional<fs::path> stand_in_for(const std::vector<std::optional<fs::path>>& sources,
                                     const std::vector<fs::path>& checkpoints) {
  if (checkpoints.empty() ||
      std::ranges::all_of(sources, [](const auto& path) { return !path || is_readable(*path); }))
    return std::nullopt;
  const auto sound = std::ranges::find_if(checkpoints, is_readable);
  return sound == checkpoints.end() ? checkpoints.front() : *sound;
}

std::string text_in(const Settings& settings, const std::string& key) {
  return settings.contains(key) ? plain_text(settings.at(key).value) : "";
}

void copy_keys(const std::vector<Key>& keys, const Settings& from, Settings& to) {
  for (const Key& key : keys) {
    if (from.contains(key.name) && key.name != "model.dropout")
      to.emplace(key.name, from.at(key.name));
  }
}

void copy_encoding(Settings from, Settings& to) {
  Settings options = extract(from, "encoding.");
  if (const auto layers = options.extract("layers")) to.emplace("encoding.layers", layers.mapped());
  const auto name = options.extract("name");
  if (!name) return;
  to.emplace("encoding.name", name.mapped());
  const std::string text = plain_text(name.mapped().value);
  if (text.find('+') != std::string::npos) {
    for (const auto& [option, setting] : options) to.emplace(Config::kOffered + option, setting);
    return;
  }
  for (const auto& [option, setting] : options) to.emplace(inherited_option(text, option), setting);
  for (const Key& key : declared_options(text, options)) {
    if (!key.family.empty() && options.contains(key.name))
      to.emplace(inherited_family_option(key.family, key.name), options.at(key.name));
  }
}

Settings inherit_from_init(const Config& config, const TaskOptions& task,
                           const Settings& recorded) {
  if (!task.init || task.preset.empty()) return {};
  Settings stored;
  try {
    stored = settings_at(task.init).value_or(recorded);
  } catch (const UserError&) {
    if (recorded.empty()) throw;
    stored = recorded;
  }
  if (text_in(stored, "task") != task.task) return {};
  std::vector<Key> keys = preset_keys(task_kinds().at(task.task), task.preset);
  std::erase_if(keys, std::not_fn(&Key::follows_weights));
  Settings taken;
  copy_keys(keys, stored, taken);
  copy_encoding(stored, taken);
  const std::string name = Config(config).read<EncodingChoice>().name;
  if (!name.empty() && name != text_in(stored, "encoding.name")) taken.erase("encoding.layers");
  return taken;
}

}  // namespace phasor
