#include "launch/tools/convert/source.h"

#include <ATen/ATen.h>

#include <algorithm>

#include "platform/core/error.h"
#include "platform/core/hub.h"
#include "platform/core/log.h"

namespace phasor {

std::optional<fs::path> source_file(const std::string& source, const std::string& name) {
  if (is_hub_name(source)) return optional_hub_file(source, name);
  std::error_code unreadable;
  fs::path folder = source;
  if (!fs::is_directory(folder, unreadable)) {
    if (std::ranges::count(kPretrainedWeightFiles, folder.filename().string()) == 0)
      return std::nullopt;
    folder = folder.parent_path();
  }
  return fs::exists(folder / name, unreadable) ? std::optional(folder / name) : std::nullopt;
}

fs::path fetch_weights(const std::string& source) {
  if (is_hub_name(source))
    return hub_folder(source,
                      pretrained_weight_files(hub_folder_with_any(source, kPretrainedWeightFiles)));
  std::error_code unreadable;
  if (!fs::exists(source, unreadable))
    fail("{}: no such file or folder; expected one of those, or hf:OWNER/NAME", source);
  return source;
}

MappedWeights::MappedWeights(const fs::path& path, std::vector<WeightMapping> map,
                             const Names& names)
    : stored_(path, {names.prefix}) {
  // Of two tied weights, a file may hold either or both.
  if (names.why_tied != nullptr && stored_.contains(names.output)) {
    std::string& embedding = map.front().hf_name;
    if (!stored_.contains(embedding)) embedding = names.output;
    const at::Tensor output = stored_.read(names.output);
    if (!output.equal(stored_.read(embedding).to(output.scalar_type())))
      fail("{}: {} differs from {}, but {}", path, names.output, embedding, names.why_tied);
  }
  Shapes left = stored_.shapes();
  for (const WeightMapping& weight : map) left.erase(weight.hf_name);
  for (const auto& [name, shape] : left) {
    if (name == names.output || names.is_buffer(name)) continue;
    if (name.starts_with(names.blocks))
      fail("{}: the weights hold {}, which config.json does not call for", path, name);
    log::warn("{}: leaving out {}, which is no part of the language model", path, name);
  }
  for (const WeightMapping& weight : map) {
    std::vector<int64_t> shape = weight.shape;
    if (weight.transposed) std::ranges::reverse(shape);
    stored_.require_weight(weight.hf_name, shape);
    parts_[weight.phasor_name].push_back(weight);
  }
}

NamedTensors MappedWeights::outlines() const {
  NamedTensors all;
  for (const auto& [name, parts] : parts_) all[name] = outline(parts);
  return all;
}

at::Tensor MappedWeights::read(const std::string& name) {
  const std::vector<WeightMapping>& parts = parts_.at(name);
  std::vector<at::Tensor> values;
  values.reserve(parts.size());
  for (const WeightMapping& part : parts) {
    const at::Tensor value = stored_.read_weight(part.hf_name, outline(parts).scalar_type());
    values.push_back(part.transposed ? value.t().contiguous() : value);
  }
  return values.size() == 1 ? values[0] : at::cat(values);
}

at::Tensor MappedWeights::outline(const std::vector<WeightMapping>& parts) const {
  std::vector<int64_t> shape = parts[0].shape;
  shape[0] = 0;
  at::ScalarType type = stored_.type(parts[0].hf_name);
  for (const WeightMapping& part : parts) {
    shape[0] += part.shape[0];
    if (stored_.type(part.hf_name) != type || type == at::kDouble) type = at::kFloat;
  }
  return at::empty(shape, at::device(at::kMeta).dtype(type));
}

}  // namespace phasor
