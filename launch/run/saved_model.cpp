#include "launch/run/saved_model.h"

#include "checkpoints/reader.h"
#include "launch/run/kernels.h"
#include "launch/run/weights.h"

namespace phasor {
namespace {

/// A run that is still training may save between two ranks' looks at it.
fs::path agree_on_checkpoint(const fs::path& path, const Communicator& ranks) {
  std::string folder;
  ranks.on_root([&] { folder = find_checkpoint(path); });
  return ranks.broadcast(folder);
}

RunConfig config_with(const Checkpoint& checkpoint, const fs::path& folder,
                      const std::vector<std::string>& assignments) {
  Settings stored = stored_settings(checkpoint, folder);
  // Where a model trained says nothing of where it runs now.
  for (const Key& key : keys_of<DeviceOptions>()) stored.erase(key.name);
  stored.erase("train.micro_batch");
  const Settings overrides = parse_overrides(assignments);
  RunConfig config(overlay(stored, overrides), (folder / "config.toml").string());
  for (const auto& [key, setting] : overrides) {
    if (config.config.is_defining(key) &&
        (key == "encoding.name" || !key.starts_with("encoding.") ||
         config.config.only_initialises(key))) {
      config.config.refuse(key, key == "data.sequence_length"
                                    ? "is fixed by training; set eval.lengths instead"
                                    : "is fixed by training");
    }
  }
  return config;
}

}  // namespace

SavedModel::SavedModel(const fs::path& path, const std::vector<std::string>& assignments,
                       const Communicator& ranks)
    : folder(agree_on_checkpoint(path, ranks)),
      checkpoint(read_checkpoint(folder, {})),
      config(config_with(checkpoint, folder, assignments)),
      hardware(set_up_hardware(config.device, config.config, ranks)),
      model(config.model, checkpoint.state.at("vocabulary").get<int64_t>(),
            Layout::text(config.task.sequence_length), config.encoding, config.config) {
  ParameterStore& parameters = model.parameters();
  CheckpointReader reader(folder);
  check_fit(parameters, reader.shapes("model"), Fit::Exact, folder);
  choose_kernels(config.device, hardware, ranks);
  parameters.allocate(hardware.device, hardware.precision);
  reader.read("model", parameters.pieces(parameters.master()));
  parameters.refresh_compute_weights();
}

}  // namespace phasor
