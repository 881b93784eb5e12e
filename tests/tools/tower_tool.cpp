// Lets the parity tests reach a tower's features: `phasor_tower_tool CHECKPOINT IMAGE OUT` writes
// those after the last block and the one before it, as "last" and "before", to a safetensors file.
#include <iostream>

#include "checkpoints/formats/safetensors.h"
#include "datasets/image/augment/crops.h"
#include "datasets/image/classification/image_dataset.h"
#include "datasets/image/codecs/codec.h"
#include "launch/tasks/image/image_settings.h"
#include "launch/trainer/config/run_config.h"
#include "models/vision/vit.h"

namespace phasor {
namespace {

void write_features(const fs::path& folder, const fs::path& file, const fs::path& out) {
  const Checkpoint stored = read_checkpoint(folder, {"model"});
  const RunConfig config(stored_settings(stored, folder), folder);
  const auto& own = config.of<ImageSettings>();
  Image image = evaluation_crop(read_file(file, kMaxImageBytes), own.images.size(), own.images);
  const at::Tensor patches = ops::patches(
      {tensor_view(image).unsqueeze(0)}, own.images.statistics(), own.model.patch_size, at::kFloat);
  NamedTensors features;
  for (const auto& [key, layers] :
       {std::pair("last", own.model.layers), std::pair("before", own.model.layers - 1)}) {
    ParameterStore store;
    const Vit tower(own.model, layers, own.images.size(), config.encoding, config.config, store);
    store.freeze([](const std::string&) { return true; });
    store.allocate(at::kCPU, at::kFloat);
    for (const auto& [name, piece] : store.frozen_pieces())
      piece.values.copy_(stored.groups.at("model").at(name).flatten());
    features[key] = tower.features(patches, {});
  }
  write_safetensors(out, features);
}

}  // namespace
}  // namespace phasor

int main(int count, char** words) try {
  if (count != 4) throw std::invalid_argument("expected CHECKPOINT IMAGE OUT");
  phasor::write_features(words[1], words[2], words[3]);
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
