#include "checkpoints/foreign.h"

#include <ATen/ATen.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "checkpoints/manifest.h"
#include "platform/core/json.h"

namespace phasor {

std::vector<std::string> foreign_weight_files(const fs::path& folder) {
  const auto first = std::ranges::find_if(
      kForeignWeightSources, [&](const std::string& name) { return fs::exists(folder / name); });
  if (first == kForeignWeightSources.end())
    fail("{}: expected one of {}; found none", folder, fmt::join(kForeignWeightSources, ", "));
  if (!first->ends_with(".json")) return {*first};
  const fs::path path = folder / *first;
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

ForeignTensors::ForeignTensors(const fs::path& path,
                               const std::vector<std::string>& optional_prefixes)
    : path_(path) {
  const auto list = [&](const auto& reader) {
    for (const auto& [stored, entry] : reader.entries()) {
      std::string name = stored;
      if (name.starts_with("module.")) name.erase(0, name.find('.') + 1);
      for (const std::string& prefix : optional_prefixes) {
        if (name.starts_with(prefix)) name.erase(0, prefix.size());
      }
      if (!places_.emplace(name, Place{files_.size() - 1, stored, entry.shape}).second)
        fail("{}: tensor {} is stored twice", path, name);
    }
  };
  const auto open = [&](const fs::path& file) {
    if (file.extension() == ".safetensors") {
      files_.emplace_back(SafetensorsReader(file));
    } else {
      files_.emplace_back(TorchFile(file));
    }
    std::visit(list, files_.back());
  };
  if (fs::is_directory(path)) {
    for (const std::string& file : foreign_weight_files(path)) open(path / file);
  } else {
    open(path);
  }
}

Shapes ForeignTensors::shapes() const {
  Shapes all;
  for (const auto& [name, place] : places_) all[name] = place.shape;
  return all;
}

std::vector<std::string> ForeignTensors::names() const {
  std::vector<std::string> all;
  all.reserve(places_.size());
  for (const auto& [name, place] : places_) all.push_back(name);
  return all;
}

at::Tensor ForeignTensors::read(const std::string& name) {
  if (!contains(name)) fail("{}: the weights lack {}, which config.json calls for", path_, name);
  const Place& place = places_.at(name);
  return std::visit([&](auto& file) { return file.read(place.stored_name); }, files_[place.file]);
}

at::Tensor ForeignTensors::read_weight(const std::string& name) {
  const at::Tensor stored = read(name);
  if (!stored.is_floating_point()) {
    fail("{}: {} is {}; expected floating-point weights, not quantised ones", path_, name,
         stored.is_complex() ? "complex" : safetensors_type_name(stored.scalar_type()));
  }
  at::Tensor value = stored.to(at::kFloat);
  if (!value.isfinite().all().item<bool>())
    fail("{}: {} holds values that are not finite", path_, name);
  return value;
}

std::string ForeignTensors::note(std::string_view path) const {
  const auto* file = files_.empty() ? nullptr : std::get_if<TorchFile>(&files_.front());
  return file == nullptr ? "" : file->note(path);
}

NamedTensors ForeignTensors::import(const std::vector<ForeignWeight>& map) {
  NamedTensors ours;
  for (const ForeignWeight& weight : map) {
    const at::Tensor stored = read_weight(weight.theirs);
    std::vector<int64_t> shape = weight.shape;
    if (weight.transposed) std::ranges::reverse(shape);
    if (stored.sizes().vec() != shape) {
      fail("{}: {} has shape {}, but config.json calls for {}", path_, weight.theirs,
           stored.sizes().vec(), shape);
    }
    ours[weight.ours] = (weight.transposed ? stored.t() : stored).contiguous();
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
