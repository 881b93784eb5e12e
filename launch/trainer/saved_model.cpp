#include "launch/trainer/saved_model.h"

#include "checkpoints/reader.h"
#include "launch/trainer/config/inherit.h"
#include "launch/trainer/config/plugins.h"
#include "launch/trainer/run/run_folder.h"
#include "launch/trainer/start.h"
#include "launch/trainer/weights.h"
#include "platform/core/log.h"

namespace phasor {
namespace {

/// A run that is still training may save between two ranks' looks at it.
fs::path agree_on_checkpoint(const fs::path& path, const Communicator& ranks) {
  std::string folder;
  ranks.on_root([&] {
    folder = usable_checkpoint(path);
    if (const std::string reason = why_unfinished(path); !reason.empty())
      log::warn("{} {}, so this is {}", path, reason, folder);
  });
  return ranks.broadcast(folder);
}

/// Recorded options stay where they are, so those that must pass on to another encoding are not
/// among them.
RunRecord record_under(const Settings& changes, Settings stored) {
  if (changes.contains("encoding.name") &&
      text_in(changes, "encoding.name") != text_in(stored, "encoding.name"))
    extract(stored, "encoding.");
  return {stored};
}

RunConfig config_with(const Checkpoint& checkpoint, const fs::path& folder, const Settings& changes,
                      bool trusts_code) {
  Settings stored = stored_settings(checkpoint, folder);
  // Where a model trained says nothing of where it runs now.
  for (const Key& key : keys_of<DeviceOptions>()) stored.erase(key.name);
  for (const char* key : {"train.micro_batch", "train.shard", "train.shard_ranks",
                          "train.context_ranks", "train.graphs"})
    stored.erase(key);
  // That said where the run started from.
  stored.erase("model.weights");
  // Models are scored alike, whenever they were trained.
  stored["eval.sample"] = {Value{EvalOptions().sample}};
  choose_stored_plugins(stored, changes, checkpoint, folder, trusts_code);
  RunConfig config(overlay(stored, changes), (folder / "config.toml").string(),
                   RunConfig::Origin::Stored, record_under(changes, stored));
  const RunConfig trained = earlier_config(stored, folder / "config.toml");
  for (const auto& [key, setting] : changes) {
    const bool is_option = key.starts_with("encoding.") && !config.config.only_initialises(key);
    if (!config.config.is_defining(key) || is_option ||
        config.config.value(key) == trained.config.value(key)) {
      continue;
    }
    config.config.refuse(
        key, key == config.kind().size_key
                 ? fmt::format("is fixed by training; set {} instead", config.kind().sizes_key)
                 : "is fixed by training");
  }
  check_same_plugins(config, checkpoint.state, folder, /*allowed=*/true);
  return config;
}

DeviceOptions with_threads(DeviceOptions options, const Devices& devices) {
  if (options.threads == 0) options.threads = devices.threads();
  return options;
}

}  // namespace

DeclaredModel::DeclaredModel(fs::path checkpoint_folder, const Settings& changes, bool trusts_code)
    : folder(std::move(checkpoint_folder)),
      checkpoint(read_checkpoint(folder, {})),
      config(config_with(checkpoint, folder, changes, trusts_code)),
      model(config.own->declare_model(config, stored())) {
  const CheckpointReader reader(folder);
  check_has_weights(reader, config, folder);
  check_fit(model->parameters(), reader.shapes("model"), Fit::Exact, folder);
}

void DeclaredModel::read_weights(at::Device device, at::ScalarType precision,
                                 const Mesh& mesh) const {
  ParameterStore& parameters = model->parameters();
  parameters.freeze([](const std::string&) { return true; });
  parameters.allocate(device, precision, mesh.sharding);
  model->set_context(mesh.context);
  CheckpointReader(folder).read(config.weights_group(), parameters.frozen_pieces());
}

SavedModel::SavedModel(const fs::path& path, const Settings& changes, const Devices& devices,
                       const Communicator& ranks, bool trusts_code)
    : DeclaredModel(agree_on_checkpoint(path, ranks), changes, trusts_code),
      hardware(set_up_hardware(with_threads(config.device, devices), config.config, ranks)) {
  hardware.context_ranks = static_cast<int>(config.parallel.context_ranks);
}

void SavedModel::load(Devices& devices, const Communicator& ranks) const {
  devices.prepare(config.device, hardware, config.parallel.timeout_seconds, ranks);
  const Mesh mesh = config.parallel.joins_passes()
                        ? devices.mesh(hardware.device, config.parallel, ranks)
                        : Mesh();
  ranks.together([&] { read_weights(hardware.device, hardware.precision, mesh); });
}

}  // namespace phasor
