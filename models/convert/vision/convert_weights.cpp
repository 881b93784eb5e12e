#include "models/convert/vision/convert_weights.h"

#include <ATen/ATen.h>
#include <c10/util/accumulate.h>
#include <fmt/ranges.h>

#include <cmath>
#include <numeric>

#include "platform/core/error.h"
#include "platform/core/log.h"

namespace phasor {
namespace {

using Form = VisionPlace::Form;
using Sizes = std::vector<int64_t>;

/// Frequencies may have been stored in bf16.
bool same_frequencies(const at::Tensor& found, const at::Tensor& expected) {
  const bool rounded = found.equal(found.to(at::kBFloat16).to(at::kFloat)) ||
                       found.equal(found.to(at::kHalf).to(at::kFloat));
  return found.sizes() == expected.sizes() && found.allclose(expected, rounded ? 1e-2 : 1e-5, 1e-6);
}

/// Of each of the place's tensors.
Sizes hf_shape(const VisionPlace& place, Sizes sizes, const VisionOptions& options,
               VisionLibrary library) {
  switch (place.form) {
    case Form::Kernel:
      return {sizes[0], 3, options.patch_size, options.patch_size};
    case Form::ClassToken:
      return {1, 1, sizes[0]};
    case Form::Positions:
      return {1, sizes[0] * sizes[1], sizes[2]};
    case Form::Offsets:
      return {sizes[1] * sizes[2], sizes[0]};
    case Form::Frequencies:
      return library == VisionLibrary::Timm ? Sizes{2, options.layers, sizes[1], sizes[2]}
                                            : Sizes{2, options.layers, sizes[1] * sizes[2]};
    case Form::Plain:
      break;
  }
  sizes[0] /= std::ssize(place.names);
  return sizes;
}

void require_shape(const StoredVision& stored, const std::string& name, const Sizes& shape) {
  if (const Sizes& found = stored.shape(name, shape.size()); found != shape)
    fail("{}: {} has shape {}; expected {}", stored.origin, name, found, shape);
}

/// Whether the table of positions starts with a row for the class token.
bool places_class_token(const StoredVision& stored, const std::string& table, const Sizes& sizes) {
  return stored.has(stored.names.class_token) &&
         stored.shape(table, 3)[1] == (sizes[0] * sizes[1]) + 1;
}

/// Reads tensors of a checked shape.
at::Tensor gathered(const StoredVision& stored, const VisionPlace& place, int64_t elements) {
  std::vector<at::Tensor> parts;
  parts.reserve(place.names.size());
  for (const std::string& name : place.names) parts.push_back(stored.read(name));
  if (place.form == Form::Frequencies) return parts[0].select(1, place.layer);
  if (place.form == Form::Positions) return parts[0].flatten().slice(0, -elements);
  if (place.form == Form::Offsets) return parts[0].t();
  return parts.size() == 1 ? parts[0] : at::cat(parts);
}

/// Swaps the halves of each head's query and key, which leaves their dot product unchanged.
at::Tensor with_columns_first(const at::Tensor& qkv, int64_t heads) {
  const at::Tensor halves = qkv.unflatten(0, {3, heads, 2, -1});
  return at::cat({halves.slice(0, 0, 2).flip(2), halves.slice(0, 2)}).view_as(qkv);
}

void check_axial(const StoredVision& stored, const std::string& name, double base,
                 int64_t head_dim) {
  const at::Tensor found = stored.read(name);
  if (same_frequencies(found, axial_as_mixed(base, stored.shape(name, 3)[1], head_dim))) return;
  const std::optional<double> own = axial_base_of(found);
  fail("{}: {} is not axial RoPE of base {}; found {}", stored.origin, name, base,
       own ? fmt::format("base {:.6g}, which --set can give to the encoding", *own)
           : "mixed frequencies");
}

void check_left_over(const StoredVision& stored, const std::string& name,
                     const VisionOptions& options, std::optional<double> axial_base) {
  const auto is = [&](const std::string& end) { return !end.empty() && name.ends_with(end); };
  if (is_vision_buffer(name)) return;
  if (is(stored.names.bias_table) && !stored.read(name).any().item<bool>()) return;
  if (is(stored.names.block_frequencies) && axial_base) {
    check_axial(stored, name, *axial_base, options.width / options.heads);
  } else if (is_beside_vision_backbone(name)) {
    log::warn("{}: leaving out {}, which is no part of the classifier", stored.origin, name);
  } else {
    fail("{}: holds {:?}, which has no place in a {} of these sizes and this encoding",
         stored.origin, name, options.family == VisionFamily::Swin ? "Swin" : "ViT");
  }
}

void fold_gains(NamedTensors& weights, int64_t layers) {
  for (int64_t layer = 0; layer < layers; ++layer) {
    const std::string block = fmt::format("blocks.{}.", layer);
    for (const auto& [name, projection] :
         {std::pair{"attention_gain", "attention.output"}, std::pair{"mlp_gain", "mlp.down"}}) {
      const auto gain = weights.extract(block + name);
      if (gain.empty()) continue;
      at::Tensor& weight = weights.at(block + projection + ".weight");
      at::Tensor& bias = weights.at(block + projection + ".bias");
      weight = weight * gain.mapped().unsqueeze(1);
      bias = bias * gain.mapped();
    }
  }
}

}  // namespace

const Sizes& StoredVision::shape(const std::string& name, size_t dimensions) const {
  const auto found = shapes.find(name);
  if (found == shapes.end()) fail("{}: the weights lack {}", origin, name);
  if (found->second.size() != dimensions || std::ranges::count(found->second, 0) > 0) {
    fail("{}: {} has shape {}; expected {} sizes above 0", origin, name, found->second, dimensions);
  }
  return found->second;
}

StoredVision::Reader import_vision_tensors(const StoredVision& stored, const VisionOptions& options,
                                           const Shapes& wanted, std::optional<double> axial_base) {
  auto places = vision_places(stored.names, options.stages());
  Shapes left = stored.shapes;
  for (const auto& [name, shape] : wanted) {
    if (name.starts_with("encoding.") && (stored.has(name) || !places.contains(name)))
      places[name] = {{name}};
    if (!places.contains(name)) fail("{}: has nothing for {}", stored.origin, name);
    for (const std::string& part : places[name].names) left.erase(part);
  }
  for (const auto& [name, shape] : left) check_left_over(stored, name, options, axial_base);

  std::string class_table;
  for (const auto& [name, sizes] : wanted) {
    const VisionPlace& place = places[name];
    Sizes shape = hf_shape(place, sizes, options, stored.names.library);
    if (place.form == Form::Positions && places_class_token(stored, place.names.front(), sizes)) {
      class_table = place.names.front();
      ++shape[1];
    }
    for (const std::string& part : place.names) require_shape(stored, part, shape);
  }
  const int64_t heads = options.heads;
  if (stored.names.rows_first && options.width % (4 * heads) != 0)
    fail("{}: expected heads whose size 4 divides, found {} in a width of {}", stored.origin, heads,
         options.width);

  return [stored, places, wanted, class_table, heads](const std::string& name) {
    const Sizes& shape = wanted.at(name);
    at::Tensor value = gathered(stored, places.at(name), c10::multiply_integers(shape))
                           .reshape(shape)
                           .contiguous();
    if (name == "class_token" && !class_table.empty())
      value = value + stored.read(class_table)[0][0];
    const bool swaps_halves = stored.names.rows_first && name.find(".qkv.") != std::string::npos;
    return swaps_halves ? with_columns_first(value, heads) : value;
  };
}

NamedTensors export_vision_tensors(NamedTensors weights, const VisionNames& names,
                                   const VisionOptions& options, bool with_encoding) {
  const std::vector<int64_t> stages = options.stages();
  if (names.attention_gain.empty()) fold_gains(weights, std::reduce(stages.begin(), stages.end()));
  const auto places = vision_places(names, stages);
  NamedTensors converted;
  for (const auto& [name, weight] : weights) {
    if (name.starts_with("encoding.") && !with_encoding) {
      converted[name] = weight;
      continue;
    }
    const VisionPlace& place = places.at(name);
    const Sizes shape = hf_shape(place, weight.sizes().vec(), options, names.library);
    at::Tensor& target = converted[place.names.front()];
    if (place.form == Form::Frequencies) {
      if (!target.defined()) target = at::zeros(shape);
      target.select(1, place.layer).copy_(weight.view_as(target.select(1, place.layer)));
    } else {
      target = place.form == Form::Offsets ? weight.flatten(1).t() : weight.reshape(shape);
    }
  }
  return converted;
}

at::Tensor axial_as_mixed(double base, int64_t heads, int64_t head_dim) {
  const int64_t quarter = head_dim / 4;
  const at::Tensor run = at::pow(base, -at::arange(quarter, at::kDouble) / quarter);
  return at::block_diag({run, run}).unsqueeze(1).repeat({1, heads, 1}).to(at::kFloat);
}

std::optional<double> axial_base_of(const at::Tensor& frequencies) {
  if (frequencies.dim() != 3 || frequencies.numel() == 0 || frequencies.size(2) < 4)
    return std::nullopt;
  const int64_t quarter = frequencies.size(2) / 2;
  const double base = std::pow(frequencies[0][0][quarter - 1].item<double>(),
                               static_cast<double>(quarter) / static_cast<double>(1 - quarter));
  if (!same_frequencies(frequencies, axial_as_mixed(base, frequencies.size(1), 4 * quarter)))
    return std::nullopt;
  return base;
}

}  // namespace phasor
