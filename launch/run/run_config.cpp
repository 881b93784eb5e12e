#include "launch/run/run_config.h"

#include "platform/core/error.h"
#include "platform/core/log.h"

namespace phasor {

RunConfig::RunConfig(Settings settings, std::string source)
    : config(std::move(settings), std::move(source)), task(config.read<TaskOptions>()) {
  // Without a preset, reading goes on so that a misspelt key is what the user hears of.
  const auto& presets = gpt2_presets();
  config.add_defaults(task.preset.empty() ? presets.begin()->second : presets.at(task.preset));
  model = config.read<Gpt2Options>();
  encoding = read_encoding_choice(config);
  train = config.read<TrainOptions>();
  device = config.read<DeviceOptions>();
  parallel = config.read<ParallelOptions>();
  optimizer = config.read<OptimizerOptions>();
  schedule = config.read<Schedule>();
  log = config.read<LogOptions>();
  checkpoint = config.read<CheckpointOptions>();
  eval = config.read<EvalOptions>();
  config.refuse_unknown_keys();
  if (task.preset.empty()) config.refuse_missing_keys();
  model.check(config);
  parallel.check(config);
  if (optimizer.betas.size() != 2) config.refuse("optimizer.betas", "is not two numbers");
}

void RunConfig::check_for_training() const {
  config.refuse_missing_keys();
  encoding.require_listed_plugins(config);
  if (!train.steps && !train.epochs) config.refuse("train.steps", "or train.epochs is required");
  if (!train.shuffle && train.shuffle_block > 1)
    config.refuse("train.shuffle_block", "has no effect without train.shuffle");
  if (train.steps && train.epochs) {
    config.refuse("train.epochs", "stands beside train.steps; set only one");
  }
}

RunConfig read_run_config(const fs::path& file, const std::vector<std::string>& assignments) {
  Settings settings = overlay(read_settings(file), parse_overrides(assignments));
  if (!extract(settings, "sweep.").empty()) {
    log::warn("{} has a [sweep], which only `phasor sweep` reads; this is one run without it",
              file);
  }
  return {settings, file.string()};
}

Settings stored_settings(const Checkpoint& checkpoint, const fs::path& folder) {
  const auto text = checkpoint.files.find("config.toml");
  if (text == checkpoint.files.end()) fail("{}: this checkpoint has no config.toml", folder);
  return parse_settings(text->second, folder / "config.toml");
}

RunConfig earlier_config(Settings settings, const fs::path& origin) {
  settings.erase("plugins");
  const auto name = settings.find("encoding.name");
  if (name == settings.end() || is_known_encoding(plain_text(name->second.value), false)) {
    return {settings, origin.string()};
  }
  const Value unknown = extract(settings, "encoding.").at("name").value;
  RunConfig config(overlay(settings, parse_overrides({"encoding.name=none"})), origin.string());
  config.config.resolve("encoding.name", unknown);
  config.encoding.name = plain_text(unknown);
  return config;
}

std::vector<Key> run_keys() {
  std::vector<Key> keys;
  for (const auto& group :
       {keys_of<TaskOptions>(), keys_of<Gpt2Options>(), keys_of<EncodingChoice>(),
        keys_of<TrainOptions>(), keys_of<DeviceOptions>(), keys_of<ParallelOptions>(),
        keys_of<OptimizerOptions>(), keys_of<Schedule>(), keys_of<LogOptions>(),
        keys_of<CheckpointOptions>(), keys_of<EvalOptions>()}) {
    keys.insert(keys.end(), group.begin(), group.end());
  }
  return keys;
}

}  // namespace phasor
