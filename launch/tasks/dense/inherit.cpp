#include "launch/trainer/config/inherit.h"

#include "launch/tasks/dense/dense_settings.h"
#include "launch/trainer/config/run_config.h"

namespace phasor {

Settings inherit_dense_settings(Config& config, const std::vector<fs::path>& checkpoints) {
  const auto own = config.read<TaskOptions>();
  const std::optional<fs::path> fallback = fallback_checkpoint({own.init}, checkpoints);
  const std::optional<Settings> stored = settings_at(fallback ? fallback : own.init);
  if (!stored) {
    if (own.init && own.preset.empty()) config.refuse("model.init", "does not exist");
    return {};
  }
  const std::string task = text_in(*stored, "task");
  const std::string preset = text_in(*stored, "model.preset");
  if (!vision_presets().contains(preset))
    config.refuse("model.init",
                  fmt::format(R"(is a model of the task "{}"; expected a ViT or a Swin)", task));
  if (!own.preset.empty() && own.preset != preset)
    config.refuse("model.preset",
                  fmt::format("differs from the {} of {}; leave it out to take that", preset,
                              own.init.value_or("")));

  Settings taken;
  copy_keys({{"model.preset"}, {"plugins"}, {"data.mean"}, {"data.std"}}, *stored, taken);
  copy_encoding(*stored, taken);
  Keys keys;
  VisionOptions trunk{.family = family_of(preset), .is_backbone = true};
  const std::unique_ptr<TaskSettings> whole = task_kinds().at(own.task).make(preset);
  task == own.task ? whole->declare(keys) : trunk.declare(keys);
  const std::string head = text_in(*stored, "model.head") + ".";
  for (const Key& key : keys.all()) {
    if ((key.name.starts_with("model.") && key.name != "model.drop_path") ||
        key.name.starts_with(head))
      copy_keys({key}, *stored, taken);
  }
  return taken;
}

}  // namespace phasor
