#include "checkpoints/foreign.h"

#include <ATen/ATen.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "checkpoints/manifest.h"
#include "platform/core/json.h"

namespace phasor {

std::vector<std::string> foreign_weight_files(const fs::path& folder) {
  if (fs::exists(folder / kForeignWeightsFile)) return {kForeignWeightsFile};
  const fs::path path = folder / kForeignIndexFile;
  if (!fs::exists(path)) {
    fail("{}: expected {} or {}{}", folder, kForeignWeightsFile, kForeignIndexFile,
         fs::exists(folder / "pytorch_model.bin")
             ? ", found pytorch_model.bin; load and save the model with transformers to convert it"
             : ", found neither");
  }
  const Json index = read_json(path);
  if (!index.contains("weight_map") || !index["weight_map"].is_object()) {
    fail("{}: expected a weight_map from tensors to files", path);
  }
  std::set<std::string> names;
  for (const Json& name : index["weight_map"]) {
    if (!name.is_string() || !is_plain_file_name(name.get<std::string>()) ||
        name.get<std::string>().starts_with('-')) {
      fail("{}: expected the name of a file in this folder, found {:.80}", path, dump_json(name));
    }
    names.insert(name.get<std::string>());
  }
  return {names.begin(), names.end()};
}

ForeignTensors::ForeignTensors(const fs::path& folder, std::string_view optional_prefix)
    : folder_(folder) {
  for (const std::string& file : foreign_weight_files(folder)) {
    for (const auto& [stored, entry] : files_.emplace_back(folder / file).entries()) {
      const std::string name =
          stored.substr(stored.starts_with(optional_prefix) ? optional_prefix.size() : 0);
      if (!places_.emplace(name, Place{.file = files_.size() - 1, .stored_name = stored}).second) {
        fail("{}: tensor {} is stored twice", folder, name);
      }
    }
  }
}

std::vector<std::string> ForeignTensors::names() const {
  std::vector<std::string> all;
  all.reserve(places_.size());
  for (const auto& [name, place] : places_) all.push_back(name);
  return all;
}

at::Tensor ForeignTensors::read(const std::string& name) {
  if (!contains(name)) fail("{}: the weights lack {}, which config.json calls for", folder_, name);
  const Place& place = places_.at(name);
  return files_[place.file].read(place.stored_name);
}

NamedTensors ForeignTensors::import(const std::vector<ForeignWeight>& map) {
  NamedTensors ours;
  for (const ForeignWeight& weight : map) {
    const at::Tensor stored = read(weight.theirs);
    std::vector<int64_t> shape = weight.shape;
    if (weight.transposed) std::ranges::reverse(shape);
    if (stored.sizes().vec() != shape) {
      fail("{}: {} has shape {}, but config.json calls for {}", folder_, weight.theirs,
           stored.sizes().vec(), shape);
    }
    if (!stored.is_floating_point()) {
      fail("{}: {} is {}; expected floating-point weights, not quantised ones", folder_,
           weight.theirs, safetensors_type_name(stored.scalar_type()));
    }
    const at::Tensor value = (weight.transposed ? stored.t() : stored).to(at::kFloat).contiguous();
    if (!value.isfinite().all().item<bool>()) {
      fail("{}: {} holds values that are not finite", folder_, weight.theirs);
    }
    ours[weight.ours] = value;
  }
  return ours;
}

NamedTensors export_weights(const NamedTensors& ours, const std::vector<ForeignWeight>& map,
                            const std::string& prefix, const fs::path& origin) {
  NamedTensors left = ours;
  NamedTensors theirs;
  for (const ForeignWeight& weight : map) {
    const auto found = left.extract(weight.ours);
    if (found.empty()) fail("{}: the weights lack {}", origin, weight.ours);
    const at::Tensor& value = found.mapped();
    if (value.sizes().vec() != weight.shape) {
      fail("{}: {} has shape {}; expected {}", origin, weight.ours, value.sizes().vec(),
           weight.shape);
    }
    theirs[prefix + weight.theirs] = weight.transposed ? value.t() : value;
  }
  if (!left.empty()) fail("{}: the other format has no place for {}", origin, left.begin()->first);
  return theirs;
}

}  // namespace phasor
