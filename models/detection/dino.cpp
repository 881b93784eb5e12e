#include "models/detection/dino.h"

#include <ATen/ATen.h>
#include <fmt/format.h>

#include "models/detection/matching.h"
#include "platform/device/transfer.h"
#include "platform/ops/embedding/embedding.h"

namespace phasor {
namespace {

constexpr int64_t kDinoLevels = 4;

at::Tensor box_logits(const at::Tensor& boxes) {
  constexpr double kLeast = 1e-3;
  const at::Tensor inside = boxes.clamp(0, 1);
  return (inside.clamp_min(kLeast) / (1 - inside).clamp_min(kLeast)).log();
}

/// The denoising queries of a batch, padded to the same number, on the device.
struct NoisedBatch {
  at::Tensor labels;
  at::Tensor boxes;
  at::Tensor visible;  // for these and the `others`, which follow them
};

NoisedBatch gather_noised(const Dino::Input& input, int64_t count, int64_t others,
                          at::Device device) {
  const int64_t batch = std::ssize(input.noised);
  const at::Tensor labels = at::zeros({batch, count}, at::kLong);
  const at::Tensor boxes = at::zeros({batch, count, 4});
  // All queries see group 0, the matching queries. Padding is a group of its own.
  const at::Tensor groups =
      at::constant_pad_nd(at::full({batch, count}, -1, at::kLong), {0, others});
  for (int64_t image = 0; image < batch; ++image) {
    const Objects& own = input.noised[image];
    if (own.count() == 0) continue;
    labels[image].slice(0, 0, own.count()).copy_(own.labels);
    boxes[image].slice(0, 0, own.count()).copy_(box_logits(own.boxes).sigmoid());
    groups[image]
        .slice(0, 0, own.count())
        .copy_(at::arange(own.count()).floor_divide(2 * input.objects[image]) + 1);
  }
  const at::Tensor keys = to_device(groups, device).view({batch, 1, 1, -1});
  return {to_device(labels, device), to_device(boxes, device),
          keys.eq(keys.transpose(2, 3)).logical_or_(keys.eq(0))};
}

}  // namespace

void DinoOptions::declare(Keys& keys) {
  declare_shape(keys, "dino.");
  keys.add("dino.denoising_pairs", denoising.pairs,
           "Approximate number of denoising query pairs per image in training; 0 for none")
      .between(0, 4096);
  keys.add("dino.label_noise", denoising.label_noise,
           "A denoising query gets a random class with probability label_noise / 2")
      .between(0, 2);
  keys.add("dino.box_noise", denoising.box_noise,
           "Largest shift of a denoising box's edges, in half box sizes; twice that for negatives")
      .between(0, 10);
}

Dino::Dino(ParameterStore& store, const std::vector<int64_t>& widths, int64_t classes,
           const DinoOptions& options)
    : options_(options),
      levels_(std::ssize(widths) + (std::ssize(widths) < kDinoLevels ? 1 : 0)),
      encoder_(store, "head.encoder", options, levels_),
      proposal_(store, "head.proposal", options.width, options.width),
      proposal_norm_(store, "head.proposal.norm", options.width),
      initial_queries_(store.add({"head.decoder.queries",
                                  {options.queries, options.width},
                                  glorot(),
                                  false,
                                  /*fp32=*/true})),
      label_table_(store.add(
          {"head.decoder.classes", {classes, options.width}, normal(1), false, /*fp32=*/true})),
      positions_(store, "head.decoder.positions", {2 * options.width, options.width, options.width},
                 glorot()),
      norm_(store, "head.decoder.norm", options.width) {
  const int64_t width = options.width;
  for (int64_t level = 0; level < levels_; ++level) {
    const bool is_made = level == std::ssize(widths);
    inputs_.emplace_back(
        store, fmt::format("head.input.{}", level), is_made ? widths.back() : widths[level], width,
        is_made ? ConvolutionOptions{.side = 3, .stride = 2} : ConvolutionOptions{});
  }
  // Initially each class has probability 0.01, and the box offset is 0.
  const ConvolutionOptions unsure{.weights = fan_in_uniform(), .biases = constant(-std::log(99.0))};
  const auto add_head = [&](const std::string& name) {
    heads_.push_back(
        {{store, name + ".classes", width, classes, unsure},
         {store, name + ".box", {width, width, width, 4}, fan_in_uniform(), constant(0)}});
  };
  for (int64_t layer = 0; layer < options.decoder_layers; ++layer) {
    const std::string name = fmt::format("head.decoder.{}", layer);
    layers_.push_back({{store, name + ".self", options},
                       {store, name + ".cross", options, levels_},
                       {store, name + ".mlp", width, options.decoder_mlp_width}});
    add_head(name);
  }
  add_head("head.proposal");
}

BoxPredictions Dino::propose(const at::Tensor& memory, const Cells& cells) const {
  const at::Tensor sides =
      at::exp2(cells.level.to(at::kFloat)).mul_(0.05).view({1, -1, 1}).expand_as(cells.centres);
  const at::Tensor squares = at::cat({cells.centres, sides}, 2);
  // That includes the padding.
  const at::Tensor is_outside = (squares.le(0.01) | squares.ge(0.99)).any(2, /*keepdim=*/true);
  const at::Tensor starts =
      squares.logit().masked_fill_(is_outside, INFINITY).expand({memory.size(0), -1, -1});
  const at::Tensor inside = memory.masked_fill(is_outside, 0);
  const PredictionHead& head = heads_.back();
  const auto state_of = [&](const at::Tensor& rows) {
    return proposal_norm_.of(proposal_(rows).to(at::kFloat));
  };
  at::Tensor chosen;
  {
    const at::NoGradGuard no_grad;
    chosen = std::get<1>(
        head.classes(state_of(inside)).amax(2).topk(std::min(options_.queries, memory.size(1)), 1));
  }
  const at::Tensor state = state_of(chosen_rows(inside, chosen));
  return {head.classes(state).to(at::kFloat),
          (head.box(state) + chosen_rows(starts, chosen)).sigmoid()};
}

Dino::Output Dino::predict(const Input& input) const {
  TensorList maps;
  for (size_t level = 0; level < inputs_.size(); ++level)
    maps.push_back(inputs_[level](input.maps[std::min(level, input.maps.size() - 1)]));
  const Cells cells(maps, input.padded, input.sizes);
  const at::Tensor memory = encoder_(maps, cells, cells.centres, input.activation_checkpointing);

  // Mixed query selection: the encoder gives the queries' initial boxes, but not their content.
  const BoxPredictions proposed = propose(memory, cells);
  const int64_t queries = proposed.boxes.size(1);
  at::Tensor stream = initial_queries_.use().slice(0, 0, queries).repeat({memory.size(0), 1, 1});
  at::Tensor boxes = proposed.boxes.detach();
  at::Tensor visible;
  int64_t extra = 0;
  for (const Objects& own : input.noised) extra = std::max(extra, own.count());
  if (extra > 0) {
    const NoisedBatch noise = gather_noised(input, extra, queries, memory.device());
    stream = at::cat({ops::embedding(noise.labels, label_table_), stream}, 1);
    boxes = at::cat({noise.boxes, boxes}, 1);
    visible = noise.visible;
  }

  const at::Tensor values = memory.to(input.maps[0].scalar_type());
  const at::Tensor filled = cells.filled.unsqueeze(1);
  const at::Tensor to_cells = at::cat({filled, filled / (2 * DeformableAttention::kPoints)}, 3);
  const Extent finest = cells.levels[0];
  const at::Tensor to_padded = at::stack({filled.select(2, 0).select(2, 0) / finest.columns,
                                          filled.select(2, 0).select(2, 1) / finest.rows},
                                         2)
                                   .repeat({1, 1, 2});
  TensorList logits;
  TensorList refined;
  for (size_t i = 0; i < layers_.size(); ++i) {
    const at::Tensor fixed = boxes.detach();
    const at::Tensor positions = positions_(sine_embedding(fixed * to_padded, options_.width / 2));
    const at::Tensor placed = stream + positions;
    stream = layers_[i].self(stream, placed, placed, stream, visible);
    stream = layers_[i].mlp(
        layers_[i].cross(stream, stream + positions, values, cells, fixed.unsqueeze(2) * to_cells));
    const at::Tensor state = norm_.of(stream);
    logits.push_back(heads_[i].classes(state).to(at::kFloat));
    // Look forward twice: this layer's loss also reaches the previous layer's box offset.
    refined.push_back((heads_[i].box(state) + box_logits(boxes)).sigmoid());
    if (i + 1 < layers_.size()) boxes = (heads_[i].box(stream) + box_logits(fixed)).sigmoid();
  }
  const TensorList all_logits = at::stack(logits, 1).split_with_sizes({extra, queries}, 2);
  const TensorList all_boxes = at::stack(refined, 1).split_with_sizes({extra, queries}, 2);
  return {{at::cat({proposed.logits.unsqueeze(1), all_logits[1]}, 1),
           at::cat({proposed.boxes.unsqueeze(1), all_boxes[1]}, 1)},
          {all_logits[0], all_boxes[0]}};
}

int64_t Dino::rows_of(std::string_view name, const std::vector<Extent>& maps) const {
  std::vector<Extent> levels = maps;
  levels.resize(levels_, maps.back().in_tiles({2, 2}));
  if (name.starts_with("input")) return levels.at(name[name.find('.') + 1] - '0').area();
  int64_t cells = 0;
  for (const Extent level : levels) cells += level.area();
  if (name.starts_with("encoder") || name.ends_with("cross.value.weight")) return cells;
  const int64_t queries = options_.queries + (2 * options_.denoising.pairs);
  return queries * (name.starts_with("decoder.positions") ? options_.decoder_layers : 1);
}

}  // namespace phasor
