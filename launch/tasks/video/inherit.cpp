
#include "launch/trainer/config/inherit.h"

#include "launch/tasks/video/video_settings.h"
#include "launch/trainer/config/run_config.h"
#include "platform/core/log.h"

namespace phasor {
namespace {

Settings language_of(const Settings& stored) {
  Settings taken{{"model.preset", stored.at("model.preset")}};
  copy_keys(keys_of<ChatOptions>(), stored, taken);
  LanguageOptions options{.family = language_family_of(text_in(stored, "model.preset"))};
  Keys keys;
  options.declare(keys);
  copy_keys({keys.all().begin(), keys.all().end()}, stored, taken);
  copy_encoding(stored, taken);
  return taken;
}

Settings tower_of(const Settings& stored) {
  Settings taken;
  copy_keys({Key{.name = "model.preset"}, Key{.name = "plugins"}}, stored, taken);
  copy_keys(keys_of<ImageOptions>(), stored, taken);
  copy_keys(keys_of<VisionOptions>(), stored, taken);
  copy_encoding(stored, taken);
  Settings prefixed;
  for (const auto& [name, setting] : taken) prefixed.emplace("tower." + name, setting);
  return prefixed;
}

std::optional<Settings> source_at(const std::optional<fs::path>& path, const char* key,
                                  std::string_view task, const Config& config) {
  std::optional<Settings> settings = settings_at(path);
  if (settings && text_in(*settings, "task") != task)
    config.refuse(key, fmt::format(R"(is a model of the task "{}"; expected "{}")",
                                   text_in(*settings, "task"), task));
  return settings;
}

Settings whole_of(Settings stored) {
  Settings taken = language_of(stored);
  copy_keys({Key{.name = "model.tower_layer"}, Key{.name = "model.pooling"}}, stored, taken);
  taken.merge(tower_of(extract(stored, "tower.")));
  return taken;
}

Settings from_sources(Config& config) {
  const auto sources = config.read<VideoSources>();
  const std::optional<fs::path> init = config.read<TaskOptions>().init;
  const auto language = source_at(sources.language, "model.language", "text", config);
  if (auto whole = source_at(init, "model.init", "video", config)) {
    Settings taken = whole_of(*whole);
    if (!language) return taken;
    // An earlier stage may have used no chat format.
    extract(taken, "chat.");
    copy_keys(keys_of<ChatOptions>(), *language, taken);
    return taken;
  }
  if (!language && !config.is_set("model.preset") && (init || sources.language))
    config.refuse(init ? "model.init" : "model.language", "does not exist");
  Settings taken = language ? language_of(*language) : Settings();
  if (const auto tower = source_at(sources.tower, "model.tower", "image", config)) {
    if (family_of(text_in(*tower, "model.preset")) != VisionFamily::Vit)
      config.refuse("model.tower", "is not a ViT");
    taken.merge(tower_of(*tower));
  } else if (sources.tower_sizes && fs::exists(*sources.tower_sizes)) {
    taken.merge(tower_of(read_settings(*sources.tower_sizes)));
  } else if (sources.tower_sizes && !config.is_set("tower.model.width")) {
    config.refuse("model.tower_sizes", "does not exist");
  }
  return taken;
}

}  // namespace

Settings inherit_video_settings(Config& config, const std::vector<fs::path>& checkpoints) {
  const auto sources = config.read<VideoSources>();
  const auto own = source_at(fallback_checkpoint({config.read<TaskOptions>().init, sources.language,
                                                  sources.tower, sources.tower_sizes},
                                                 checkpoints),
                             "task", "video", config);
  Settings taken = own ? whole_of(*own) : from_sources(config);
  if (!config.is_set("model.tower") && !config.is_set("model.init"))
    taken.merge(parse_overrides({"train.frozen=[]"}));  // Random weights are not worth keeping.
  // A system prompt goes with its format.
  if (config.is_set("chat.format") &&
      Config(config).read<ChatOptions>().format != text_in(taken, "chat.format"))
    taken.erase("chat.system");
  return taken;
}

void check_inherited_settings(const Config& config) {
  Config copy = config;
  const bool has_tower = copy.read<VideoSources>().tower.has_value();
  const std::string tower_encoding = fmt::format(
      "tower.{}",
      inherited_option(plain_text(config.value("tower.encoding.name").value_or(Value())), ""));
  for (const auto& [name, stored] : from_sources(copy)) {
    const bool is_part = name.starts_with("model.") || (has_tower && name.starts_with("tower."));
    const std::string key = name.starts_with(tower_encoding)
                                ? "tower.encoding." + name.substr(tower_encoding.size())
                                : name;
    const std::optional<Value> own = config.value(key);
    if (!is_part || key.ends_with(".preset") || key == "tower.model.drop_path" || !own ||
        *own == stored.value)
      continue;
    // Another number of heads may change no shape, and changes every result.
    if (key.ends_with(".heads"))
      config.refuse(key, fmt::format("differs from the {} heads of {}", to_toml(stored.value),
                                     stored.origin));
    log::warn("{} = {} changes what weights compute that had {} ({})", key, to_toml(*own),
              to_toml(stored.value), stored.origin);
  }
}

}  // namespace phasor
