#include "launch/tasks/stored_vision.h"

namespace phasor {

ClassMap classes_of(const StoredModel& stored) {
  return ClassMap::parse(stored.checkpoint.file(ClassMap::kFile), stored.folder / ClassMap::kFile);
}

void check_vision_start(const Config& ours, const Config& theirs, const fs::path& folder) {
  const auto has_gains = [](const Config& config) {
    return config.value("model.layer_scale") != Value{0.0};
  };
  if (has_gains(ours) != has_gains(theirs)) {
    ours.refuse("model.layer_scale",
                fmt::format("does not fit {}, which has {}LayerScale; `extends` can take all "
                            "keys from its config.toml",
                            folder, has_gains(theirs) ? "" : "no "));
  }
}

void check_validation_split(const Config& config, int64_t wanted, const std::string& split) {
  if (wanted == 0) config.refuse("eval.images", "leaves nothing to evaluate");
  if (split.empty()) config.refuse("data.path", "holds no validation or test images");
}

}  // namespace phasor
