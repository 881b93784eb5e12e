#include "models/detection/deformable_layers.h"

#include <ATen/ATen.h>
#include <fmt/format.h>

#include <numbers>

#include "platform/device/transfer.h"
#include "platform/ops/deformable/deformable.h"
#include "platform/ops/embedding/embedding.h"
#include "platform/parameters/activation_checkpointing.h"

namespace phasor {
namespace {

/// Each head looks in its own direction, and its points lie one, two, ... cells away.
Initializer star(int64_t heads, int64_t levels) {
  return [=](at::IntArrayRef /*shape*/, RandomKey /*key*/) {
    const at::Tensor angles =
        at::arange(heads, at::kDouble) * (2 * std::numbers::pi / static_cast<double>(heads));
    at::Tensor steps = at::stack({angles.cos(), angles.sin(), at::zeros_like(angles)}, 1);
    steps = (steps / steps.abs().amax(1, /*keepdim=*/true)).view({heads, 1, 1, 3});
    const at::Tensor points = steps * at::arange(1, DeformableAttention::kPoints + 1).unsqueeze(1);
    return points.expand({-1, levels, -1, -1}).flatten().to(at::kFloat);
  };
}

}  // namespace

Cells::Cells(const TensorList& maps, Extent padded, const std::vector<Extent>& images) {
  const bool is_padded = std::ranges::any_of(images, [&](Extent image) { return image != padded; });
  for (const at::Tensor& map : maps) levels.push_back(extent_of(map));
  std::vector<int64_t> sides;
  for (size_t sample = 0; sample < (is_padded ? images.size() : 1); ++sample) {
    for (const Extent all : levels) {
      const Extent own =
          is_padded ? Extent{images[sample].rows * all.rows, images[sample].columns * all.columns}
                          .in_tiles(padded)
                    : all;
      sides.insert(sides.end(), {own.columns, own.rows});
    }
  }
  const at::TensorOptions floats = maps[0].options().dtype(at::kFloat);
  filled = to_device(at::tensor(sides).view({-1, std::ssize(levels), 2}).to(at::kFloat),
                     floats.device());
  TensorList numbers;
  TensorList places;
  for (const Extent all : levels) {
    const TensorList indices =
        at::meshgrid({at::arange(all.columns, floats), at::arange(all.rows, floats)}, "xy");
    const int64_t number = std::ssize(places);
    places.push_back((at::stack(indices, 2).view({-1, 2}) + 0.5) / filled.narrow(1, number, 1));
    numbers.push_back(at::full({all.area()}, number, floats.dtype(at::kLong)));
  }
  level = at::cat(numbers);
  centres = at::cat(places, 1);
  if (is_padded) padding = centres.gt(1).any(2, /*keepdim=*/true);
}

TensorList Cells::by_level(const at::Tensor& all) const {
  std::vector<int64_t> areas(levels.size());
  std::ranges::transform(levels, areas.begin(), &Extent::area);
  return all.split_with_sizes(areas, 1);
}

DeformableAttention::DeformableAttention(ParameterStore& store, const std::string& name,
                                         const QueryShape& shape, int64_t levels)
    : heads_(shape.heads),
      sampling_(store, name + ".sampling", shape.width, shape.heads * levels * kPoints * 3,
                {.weights = constant(0), .biases = star(shape.heads, levels)}),
      value_(store, name + ".value", shape.width, shape.width),
      output_(store, name + ".output", shape.width, shape.width),
      norm_(store, name + ".norm", shape.width) {}

at::Tensor DeformableAttention::operator()(const at::Tensor& stream, const at::Tensor& queries,
                                           const at::Tensor& values, const Cells& cells,
                                           const at::Tensor& anchors) const {
  at::Tensor projected = value_(values);
  if (cells.padding.defined()) projected = projected.masked_fill(cells.padding, 0);
  const at::Tensor attended =
      ops::deformable_attention(projected.unflatten(2, {heads_, -1}), cells.levels,
                                sampling_(queries).unflatten(2, {heads_, -1, kPoints, 3}), anchors);
  return post_norm(norm_, stream, output_(attended.flatten(2)));
}

DeformableEncoder::DeformableEncoder(ParameterStore& store, const std::string& name,
                                     const QueryShape& shape, int64_t levels)
    : level_table_(
          store.add({name + ".levels", {levels, shape.width}, normal(1), false, /*fp32=*/true})) {
  for (int64_t layer = 0; layer < shape.encoder_layers; ++layer) {
    const std::string own = fmt::format("{}.{}", name, layer);
    const DeformableAttention attention(store, own + ".attention", shape, levels);
    layers_.emplace_back(attention,
                         FeedForward(store, own + ".mlp", shape.width, shape.encoder_mlp_width));
  }
}

at::Tensor DeformableEncoder::operator()(const TensorList& maps, const Cells& cells,
                                         const at::Tensor& places,
                                         bool activation_checkpointing) const {
  TensorList rows;
  for (const at::Tensor& map : maps) rows.push_back(map.flatten(1, 2));
  at::Tensor stream = at::cat(rows, 1);
  if (layers_.empty()) return stream;
  const at::Tensor positions =
      sine_embedding(places, stream.size(2) / 2) + ops::embedding(cells.level, level_table_);
  const at::Tensor anchors =
      at::constant_pad_nd(cells.centres.unsqueeze(2) * cells.filled.unsqueeze(1), {0, 2}, 1);
  for (const auto& layer : layers_) {
    const auto body = [&layer, cells, anchors](const TensorList& inputs) {
      return TensorList{
          layer.second(layer.first(inputs[0], inputs[0] + inputs[1], inputs[0], cells, anchors))};
    };
    stream = (activation_checkpointing ? checkpoint_activations({stream, positions}, body)
                                       : body({stream, positions}))[0];
  }
  return stream;
}

}  // namespace phasor
