#include "models/segmentation/mask2former.h"

#include <ATen/ATen.h>
#include <fmt/format.h>

namespace phasor {
namespace {

const Parameter& add_table(ParameterStore& store, const std::string& name, int64_t rows,
                           int64_t width) {
  return store.add({name, {rows, width}, normal(1), false, /*fp32=*/true});
}

/// Where each query's mask is, or everywhere if that is empty: bool [batch, 1, queries, cells].
at::Tensor within_masks(const at::Tensor& embeddings, const at::Tensor& pixels) {
  const at::Tensor inside = embeddings.detach().matmul(pixels.transpose(1, 2)).ge(0);
  return inside.logical_or_(inside.any(2, /*keepdim=*/true).logical_not()).unsqueeze(1);
}

}  // namespace

void Mask2FormerOptions::declare(Keys& keys) {
  declare_shape(keys, "mask2former.");
  keys.add("mask2former.points", points, "Points sampled per mask for matching and for the loss")
      .between(4, 1 << 18);
}

Mask2Former::Mask2Former(ParameterStore& store, const std::vector<int64_t>& widths, int64_t classes,
                         const Mask2FormerOptions& options)
    : options_(options),
      levels_(std::min<int64_t>(3, std::ssize(widths) - 1)),
      encoder_(store, "head.encoder", options, levels_),
      pixels_(store, "head.pixels", options.width, options.width),
      level_table_(add_table(store, "head.decoder.levels", levels_, options.width)),
      initial_queries_(add_table(store, "head.decoder.queries", options.queries, options.width)),
      query_positions_(add_table(store, "head.decoder.positions", options.queries, options.width)),
      norm_(store, "head.decoder.norm", options.width),
      masks_(store, "head.masks", std::vector(4, options.width), fan_in_uniform()),
      classes_(store, "head.classes", options.width, classes + 1, {.weights = fan_in_uniform()}) {
  const int64_t width = options.width;
  for (int64_t level = std::ssize(widths) - 1; level >= 0; --level) {
    const bool is_encoded = std::ssize(inputs_) < levels_;
    inputs_.emplace_back(store, fmt::format("head.input.{}", level), widths[level], width,
                         ConvolutionOptions{.bias = is_encoded});
    if (is_encoded) continue;
    outputs_.emplace_back(store, fmt::format("head.output.{}", level), width, width,
                          ConvolutionOptions{.side = 3, .bias = false});
  }
  for (int64_t layer = 0; layer < options.decoder_layers; ++layer) {
    const std::string name = fmt::format("head.decoder.{}", layer);
    layers_.push_back({{store, name + ".cross", options},
                       {store, name + ".self", options},
                       {store, name + ".mlp", width, options.decoder_mlp_width}});
  }
}

MaskPredictions Mask2Former::predict(const TensorList& maps, bool activation_checkpointing) const {
  TensorList inputs;
  for (size_t i = 0; i < inputs_.size(); ++i)
    inputs.push_back(inputs_[i](maps[maps.size() - 1 - i]));
  const TensorList coarse(inputs.begin(), inputs.begin() + levels_);
  const Cells cells(coarse);
  // It places a cell at its lower right corner.
  const at::Tensor places = cells.centres + (0.5 / cells.filled.index_select(1, cells.level));
  TensorList values = cells.by_level(encoder_(coarse, cells, places, activation_checkpointing));
  at::Tensor finest = values.back().reshape(coarse.back().sizes());
  for (size_t i = 0; i < outputs_.size(); ++i) {
    const at::Tensor& lateral = inputs[levels_ + i];
    finest = outputs_[i](lateral + resized_map(finest, extent_of(lateral))).relu();
  }
  const at::Tensor pixels = pixels_(finest);

  TensorList keys = cells.by_level(sine_embedding(places, options_.width / 2));
  // Resizing is linear, so it is done to the pixels once and not to the masks of each layer.
  TensorList small_pixels;
  const at::Tensor level_table = level_table_.use();
  for (int64_t level = 0; level < levels_; ++level) {
    const at::Tensor marked = values[level] + level_table[level];
    values[level] = marked.to(pixels.scalar_type());
    keys[level] = (marked + keys[level]).to(pixels.scalar_type());
    small_pixels.push_back(resized_map(pixels.detach(), cells.levels[level]).flatten(1, 2));
  }

  const at::Tensor positions = query_positions_.use();
  at::Tensor stream = initial_queries_.use().repeat({pixels.size(0), 1, 1});
  TensorList states{norm_.of(stream)};
  TensorList embeddings{masks_(states.back())};
  for (size_t i = 0; i < layers_.size(); ++i) {
    const size_t level = i % levels_;
    stream = layers_[i].cross(stream, stream + positions, keys[level], values[level],
                              within_masks(embeddings.back(), small_pixels[level]));
    const at::Tensor placed = stream + positions;
    stream = layers_[i].mlp(layers_[i].self(stream, placed, placed, stream));
    states.push_back(norm_.of(stream));
    embeddings.push_back(masks_(states.back()));
  }
  return {classes_(at::stack(states, 1)).to(at::kFloat), at::stack(embeddings, 1), pixels};
}

at::Tensor Mask2Former::scores(const TensorList& maps, Extent padded) const {
  const MaskPredictions all = predict(maps);
  const at::Tensor logits =
      all.pixels.flatten(1, 2).matmul(all.embeddings.select(1, -1).transpose(1, 2));
  const at::Tensor masks =
      resized_map(logits.to(at::kFloat).unflatten(1, all.pixels.sizes().slice(1, 2)), padded)
          .sigmoid();
  const at::Tensor classes = all.logits.select(1, -1).softmax(2).slice(2, 0, -1);
  return masks.flatten(1, 2).matmul(classes).unflatten(1, {padded.rows, padded.columns});
}

at::Tensor Mask2Former::probabilities(const at::Tensor& scores) const {
  const at::Tensor positive = scores + 1e-30;
  return positive / positive.sum(-1, /*keepdim=*/true);
}

void Mask2Former::prepare(Batch& batch, RandomKey key) const {
  prepare_mask_targets(batch, options_.decoder_layers + 1, options_.queries, options_.points, key);
}

void Mask2Former::add_losses(const TensorList& maps, const Batch& batch, const Mode& mode,
                             Collective* /*ranks*/, Loss& loss) const {
  add_mask_losses(predict(maps, mode.activation_checkpointing), batch, loss);
}

int64_t Mask2Former::rows_of(std::string_view name, const std::vector<Extent>& maps) const {
  if (name.starts_with("input") || name.starts_with("output"))
    return maps.at(name[name.find('.') + 1] - '0').area();
  if (name.starts_with("pixels")) return maps[0].area();
  int64_t cells = 0;
  for (int64_t level = 1; level <= levels_; ++level) cells += maps.end()[-level].area();
  if (name.starts_with("encoder")) return cells;
  if (name.ends_with("cross.key.weight") || name.ends_with("cross.value.weight"))
    return cells / levels_;
  return options_.queries * (name.starts_with("decoder") ? 1 : options_.decoder_layers + 1);
}

// Every layer's masks, and three copies of their values at the points.
uint64_t Mask2Former::loss_bytes(Extent padded) const {
  return (options_.decoder_layers + 1) * options_.queries *
         ((padded.area() / 16) + (3 * options_.points)) * sizeof(float);
}

}  // namespace phasor
