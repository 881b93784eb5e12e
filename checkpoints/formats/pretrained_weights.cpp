#include "checkpoints/formats/pretrained_weights.h"

#include <ATen/ATen.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "platform/core/error.h"
#include "platform/core/json.h"
#include "platform/core/text.h"

namespace phasor {
namespace {

at::ScalarType type_of(const SafetensorsReader::Entry& entry) { return entry.type; }
at::ScalarType type_of(const TorchTensor& entry) { return entry.storage.type; }

/// torch.compile, FSDP and activation checkpointing wrap a model or any part of it, and
/// DistributedDataParallel wraps the whole.
std::string without_wrappers(const std::string& name) {
  std::vector<std::string> kept;
  for (std::string& word : split(name, '.')) {
    const bool wraps = word == "_orig_mod" || word == "_fsdp_wrapped_module" ||
                       word == "_checkpoint_wrapped_module" || (word == "module" && kept.empty());
    if (!wraps) kept.push_back(std::move(word));
  }
  return fmt::format("{}", fmt::join(kept, "."));
}

}  // namespace

std::vector<std::string> pretrained_weight_files(const fs::path& folder) {
  const auto first = std::ranges::find_if(
      kPretrainedWeightFiles, [&](const std::string& name) { return fs::exists(folder / name); });
  if (first == kPretrainedWeightFiles.end())
    fail("{}: expected one of {}; found none", folder, fmt::join(kPretrainedWeightFiles, ", "));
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

PretrainedWeights::PretrainedWeights(const fs::path& path,
                                     const std::vector<std::string>& optional_prefixes)
    : path_(path) {
  const auto list = [&](const auto& reader) {
    for (const auto& [stored, entry] : reader.entries()) {
      std::string name = without_wrappers(stored);
      for (const std::string& prefix : optional_prefixes) {
        if (name.starts_with(prefix)) name.erase(0, prefix.size());
      }
      if (!places_.emplace(name, Place{files_.size() - 1, stored, entry.shape, type_of(entry)})
               .second)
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
    for (const std::string& file : pretrained_weight_files(path)) open(path / file);
  } else {
    open(path);
  }
}

Shapes PretrainedWeights::shapes() const {
  Shapes all;
  for (const auto& [name, place] : places_) all[name] = place.shape;
  return all;
}

std::vector<std::string> PretrainedWeights::names() const {
  std::vector<std::string> all;
  all.reserve(places_.size());
  for (const auto& [name, place] : places_) all.push_back(name);
  return all;
}

const PretrainedWeights::Place& PretrainedWeights::place_of(const std::string& name) const {
  if (!contains(name)) fail("{}: the weights lack {}, which config.json calls for", path_, name);
  return places_.at(name);
}

at::Tensor PretrainedWeights::read(const std::string& name) {
  const Place& place = place_of(name);
  return std::visit([&](auto& file) { return file.read(place.stored_name); }, files_[place.file]);
}

void PretrainedWeights::require_weight(const std::string& name,
                                       const std::vector<int64_t>& shape) const {
  const Place& place = place_of(name);
  if (!at::isFloatingType(place.type)) {
    fail("{}: {} is {}; expected floating-point weights, not quantised ones", path_, name,
         at::isComplexType(place.type) ? "complex" : safetensors_type_name(place.type));
  }
  if (place.shape != shape)
    fail("{}: {} has shape {}, but config.json calls for {}", path_, name, place.shape, shape);
}

at::Tensor PretrainedWeights::read_weight(const std::string& name, at::ScalarType as) {
  require_weight(name, place_of(name).shape);
  at::Tensor value = read(name).to(as);
  if (value.numel() == 0) return value;
  // The extremes tell without a temporary as large as the weight.
  const auto [least, most] = value.aminmax();
  if (!std::isfinite(least.item<double>()) || !std::isfinite(most.item<double>()))
    fail("{}: {} holds values that are not finite", path_, name);
  return value;
}

std::string PretrainedWeights::note(std::string_view path) const {
  const auto* file = files_.empty() ? nullptr : std::get_if<TorchFile>(&files_.front());
  return file == nullptr ? "" : file->note(path);
}

void write_hf_weights(const fs::path& folder, const NamedTensors& tensors, uint64_t shard_bytes,
                      const TensorSource& source) {
  std::vector<NamedTensors> shards;
  uint64_t total = 0;
  uint64_t filled = 0;
  for (const auto& [name, tensor] : tensors) {
    if (shards.empty() || filled + tensor.nbytes() > shard_bytes) {
      shards.emplace_back();
      filled = 0;
    }
    shards.back()[name] = tensor;
    filled += tensor.nbytes();
    total += tensor.nbytes();
  }
  if (shards.size() <= 1) {
    write_safetensors(folder / kHfWeightsFile, tensors, source);
    return;
  }
  Json index{{"metadata", {{"total_size", total}}}};
  for (size_t shard = 0; shard < shards.size(); ++shard) {
    const std::string file =
        fmt::format("model-{:05}-of-{:05}.safetensors", shard + 1, shards.size());
    write_safetensors(folder / file, shards[shard], source);
    for (const auto& [name, tensor] : shards[shard]) index["weight_map"][name] = file;
  }
  write_json(folder / fmt::format("{}.index.json", kHfWeightsFile), index);
}

}  // namespace phasor
