#include "models/vision/backbone.h"

#include <ATen/ATen.h>
#include <c10/util/accumulate.h>
#include <fmt/format.h>

namespace phasor {
namespace {

constexpr int64_t kPyramidLevels = 4;
constexpr std::string_view kPyramidPrefix = "head.pyramid.";

}  // namespace

void BackboneOptions::declare(Keys& keys) {
  trunk.declare(keys);
  keys.add("optimizer.backbone_rate", lr_scale, "Learning rate multiplier for the backbone")
      .between(0, 100);
  if (trunk.family != VisionFamily::Vit) {
    keys.at("model.window").help =
        "Attention window size in tokens. ViT: 0 for global attention; by default 0 for "
        "segmentation and 14 for detection";
    return;
  }
  keys.at("model.class_token").help =
      "ViT: a class token takes part in attention, unless there are windows";
  keys.add("model.window", trunk.local_window,
           "ViT: attention window size in tokens; 0 for global attention")
      .between(0, 256);
  keys.add("model.global_layers", trunk.global_layers,
           "ViT: layers with global attention, from 0; empty for the last of each quarter")
      .at_least(0);
  keys.add("model.taps", taps,
           "ViT: layer that each feature map is taken from, finest first; empty for the last")
      .at_least(0);
  keys.add("model.pyramid_width", pyramid_width,
           "ViT: channels of the feature pyramid; 0 keeps model.width, and only rescales")
      .between(0, 1 << 14);
}

void BackboneOptions::check(const Config& config) const {
  trunk.check(config);
  if (trunk.partial_patches != "fill")
    config.refuse("model.partial_patches", "would leave an image's edges unseen; expected fill");
  if (trunk.family != VisionFamily::Vit) {
    if (trunk.depths.size() < 2)
      config.refuse("model.depths", "must have 2 or more entries, one for each map");
    return;
  }
  for (const auto& [key, layers] :
       {std::pair("model.taps", taps), {"model.global_layers", trunk.global_layers}}) {
    if (!layers.empty() && std::ranges::max(layers) >= trunk.layers)
      config.refuse(key, fmt::format("goes past the last layer, which is {}", trunk.layers - 1));
  }
  const int64_t maps = kPyramidLevels - (detects ? 1 : 0);
  if (!taps.empty() && (std::ssize(taps) != maps || !std::ranges::is_sorted(taps) ||
                        taps.back() != trunk.layers - 1)) {
    config.refuse("model.taps", fmt::format("must be {} layers in order that end with the last, {}",
                                            maps, trunk.layers - 1));
  }
}

Backbone::Backbone(BackboneOptions options, std::unique_ptr<ImageModel> trunk)
    : Model(&trunk->parameters()),
      options_(std::move(options)),
      trunk_(std::move(trunk)),
      largest_stride_(trunk_->stride(shape(0).layers - 1) * (is_vit() ? 2 : 1)) {
  const VisionOptions& own = options_.trunk;
  const int64_t first = options_.detects ? 1 : 0;
  int64_t layer = -1;
  for (int64_t level = 0; level < (is_vit() ? kPyramidLevels : std::ssize(own.depths)); ++level) {
    if (!is_vit()) layer += own.depths[level];
    if (level < first) continue;
    const std::string name = fmt::format("{}{}", kPyramidPrefix, level - first);
    if (is_vit()) {
      layer = options_.taps.empty() ? own.layers - 1 : options_.taps[level - first];
      pyramid_.emplace_back(parameters(), name, own.width, 2 - level, options_.pyramid_width);
      widths_.push_back(options_.pyramid_width > 0 ? options_.pyramid_width : own.width);
    } else {
      widths_.push_back(shape(layer).width);
      norms_.emplace_back(parameters(), name + ".norm", widths_.back(), own.norm_epsilon);
    }
    if (layers_.empty() || layers_.back() != layer) layers_.push_back(layer);
  }
  if (is_vit() && options_.detects) widths_.push_back(widths_.back());
}

Extent Backbone::padded(Extent size) const {
  return {round_up(size.rows, largest_stride_), round_up(size.columns, largest_stride_)};
}

TensorList Backbone::maps(const at::Tensor& patches, const Mode& mode, PassExtras& extras) const {
  const int64_t side = options_.trunk.patch_size;
  const Extent given = extent_of(patches);
  const Extent grid = options_.trunk.grid(padded({given.rows * side, given.columns * side}));
  const TensorList streams = trunk_->streams(
      grid == given ? patches
                    : at::constant_pad_nd(patches, {0, 0, 0, grid.columns - given.columns, 0,
                                                    grid.rows - given.rows}),
      layers_, mode, extras);
  TensorList maps;
  for (size_t level = 0; level < norms_.size(); ++level) {
    Residual residual{.stream = streams[level], .precision = trunk_->precision()};
    maps.push_back(norms_[level](residual));
  }
  for (size_t level = 0; level < pyramid_.size(); ++level) {
    const int64_t stream = options_.taps.empty()
                               ? 0
                               : std::ranges::find(layers_, options_.taps[level]) - layers_.begin();
    maps.push_back(pyramid_[level](streams[stream].to(trunk_->precision())));
  }
  if (maps.size() < widths_.size())
    maps.push_back(maps.back().slice(1, 0, {}, 2).slice(2, 0, {}, 2));
  return maps;
}

double Backbone::lr_scale_of(const Parameter& parameter, double layer_decay) const {
  if (parameter.spec().name.starts_with("head.")) return 1;
  return options_.lr_scale * trunk_->lr_scale_of(parameter, layer_decay);
}

void Backbone::visit_matrices(Extent size,
                              const std::function<void(at::IntArrayRef, int64_t)>& take) const {
  const auto made = static_cast<int64_t>(pyramid_.size() + norms_.size());
  const Extent coarsest = size.in_tiles({largest_stride_, largest_stride_});
  std::vector<Extent> maps;
  for (int64_t level = made - 1; level >= 0; --level)
    maps.push_back({coarsest.rows << level, coarsest.columns << level});
  if (maps.size() < widths_.size()) maps.push_back(coarsest.in_tiles({2, 2}));
  for (const Parameter& parameter : parameters().all()) {
    const ParameterSpec& spec = parameter.spec();
    const std::string_view name = spec.name;
    if (!name.starts_with("head.") || !name.ends_with(".weight") || spec.shape.size() < 2) continue;
    if (!name.starts_with(kPyramidPrefix)) {
      if (head_rows_) take(spec.shape, head_rows_(name.substr(5), maps));
    } else if (name.find(".up.") != std::string_view::npos) {
      take(spec.shape, coarsest.area() * (name.ends_with(".0.weight") ? 4 : 16));
    } else {
      take(spec.shape, maps.at(name[kPyramidPrefix.size()] - '0').area());
    }
  }
}

double Backbone::flops_per_token() const {
  const Extent size = trunk_->training_size();
  int64_t flops = 0;
  visit_matrices(size, [&](at::IntArrayRef shape, int64_t rows) {
    flops += 6 * rows * c10::multiply_integers(shape);
  });
  return trunk_->flops_per_token() +
         (static_cast<double>(flops) / static_cast<double>(trunk_->tokens(size)));
}

uint64_t Backbone::activation_bytes(Extent size, at::ScalarType precision,
                                    ImageModel::Keeps keeps) const {
  uint64_t all = 0;
  uint64_t largest = 0;
  visit_matrices(size, [&](at::IntArrayRef shape, int64_t rows) {
    // Its input, and its output once more for a norm.
    const uint64_t own =
        rows * ((shape.back() * at::elementSize(precision)) + (shape.front() * sizeof(float)));
    all += own;
    largest = std::max(largest, own);
  });
  return trunk_->activation_bytes(padded(size), precision, keeps) + largest +
         (keeps == ImageModel::Keeps::Nothing ? largest : all);
}

}  // namespace phasor
