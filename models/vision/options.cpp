#include "models/vision/options.h"

#include <fmt/format.h>

#include <numeric>

#include "encodings/core/choice.h"

namespace phasor {
namespace {

constexpr size_t kMostStages = 6;

Presets::value_type vit(const std::string& name, int layers, int heads, int width) {
  return make_preset(
      name, {fmt::format("model.layers={}", layers), fmt::format("model.heads={}", heads),
             fmt::format("model.width={}", width), "model.patch_size=16", "model.norm_epsilon=1e-6",
             "model.layer_scale=1e-4", "encoding.name=learned"});
}

Presets::value_type swin(const std::string& name, int third_depth, int heads, int width) {
  return make_preset(
      name,
      {fmt::format("model.depths=[2, 2, {}, 2]", third_depth), fmt::format("model.heads={}", heads),
       fmt::format("model.width={}", width), "model.patch_size=4", "model.norm_epsilon=1e-5",
       "model.layer_scale=0", "encoding.name=rpb", inherited_option("rope_axial", "base=50")});
}

}  // namespace

const Presets& vision_presets() {
  static const Presets presets{vit("vit-tiny", 12, 3, 192),  vit("vit-small", 12, 6, 384),
                               vit("vit-base", 12, 12, 768), vit("vit-large", 24, 16, 1024),
                               swin("swin-tiny", 6, 3, 96),  swin("swin-small", 18, 3, 96),
                               swin("swin-base", 18, 4, 128)};
  return presets;
}

VisionFamily family_of(const std::string& preset) {
  return preset.starts_with("swin") ? VisionFamily::Swin : VisionFamily::Vit;
}

void VisionOptions::declare(Keys& keys) {
  if (family == VisionFamily::Vit) {
    declare_layers(keys, layers);
    keys.add("model.class_token", class_token,
             "ViT: classify from a class token; false averages the patches");
    keys.add("model.mlp_width", mlp_width, "ViT: MLP hidden size; 0 uses model.mlp_ratio")
        .between(0, 1 << 20);
    keys.add("model.patch_bias", patch_bias, "ViT: the patch embedding has a bias");
    keys.add("model.partial_patches", partial_patches,
             "ViT: pad incomplete patches at an image's edge with zeros, or drop them")
        .inherited()
        .one_of({"fill", "drop"});
    keys.add("model.embedding_norm", embedding_norm,
             "ViT: a LayerNorm before the first block, as in CLIP");
    keys.add("model.inner_norms", inner_norms,
             "ViT: a LayerNorm before each branch's last projection, as in EVA02");
    keys.add("model.norms_after", norms_after,
             "ViT: normalise each branch's output instead of its input (res-post-norm)")
        .inherited();
  } else {
    keys.add("model.depths", depths, "Swin: blocks in each stage; default from the preset")
        .between(1, 128)
        .default_value.reset();
    keys.add("model.window", window, "Swin: attention window size in tokens, at data.image_size")
        .known_as({"window_size"})
        .between(1, 256);
    if (!is_backbone) {
      keys.add("eval.windows_grow", windows_grow,
               "Swin: scale the window size with the evaluation resolution")
          .may_change();
    }
  }
  declare_sizes(keys);
  keys.add("model.patch_size", patch_size, "Patch size in pixels; default from the preset")
      .between(1, 256)
      .default_value.reset();
  keys.add("model.mlp_ratio", mlp_ratio, "MLP hidden size as a multiple of model.width")
      .only_if("model.mlp_width = 0", [this] { return mlp_width == 0; })
      .above(0)
      .at_most(64);
  keys.add("model.activation", activation,
           "MLP activation: GELU, its tanh approximation, CLIP's QuickGELU, or SwiGLU")
      .inherited()
      .one_of({"gelu", "gelu_tanh", "gelu_quick", "swiglu"});
  keys.add("model.norm_epsilon", norm_epsilon, "LayerNorm's epsilon; default from the preset")
      .inherited()
      .between(1e-30, 1)
      .default_value.reset();
  keys.add("model.layer_scale", layer_scale,
           "Initial value of LayerScale, or 0 for none; default from the preset")
      .at_least(0)
      .default_value.reset();
  keys.add("model.drop_path", drop_path,
           is_backbone ? "Stochastic depth of the last block, rising linearly from 0"
                       : "Stochastic depth: constant in a ViT; in Swin it rises linearly to this")
      .known_as({"drop_path_rate", "stochastic_depth"})
      .at_least(0)
      .below(1);
}

void VisionOptions::check(const Config& config) const {
  check_sizes(config);
  if (family == VisionFamily::Swin && (depths.empty() || depths.size() > kMostStages)) {
    config.refuse("model.depths", fmt::format("must have 1 to {} entries", kMostStages));
  }
}

bool VisionOptions::is_windowed(int64_t layer) const {
  if (local_window == 0) return false;
  if (!global_layers.empty()) return std::ranges::count(global_layers, layer) == 0;
  // The last of each quarter.
  return 4 * (layer + 1) / layers == 4 * layer / layers;
}

BlockOptions VisionOptions::block(int64_t layer) const {
  using enum ops::GeluForm;
  const std::vector<int64_t> blocks = stages();
  const int64_t last = std::max<int64_t>(1, std::reduce(blocks.begin(), blocks.end()) - 1);
  const bool rises = is_backbone || family == VisionFamily::Swin;
  const double inner_epsilon = inner_norms ? norm_epsilon : 0;
  return {.attention = {.inner_epsilon = inner_epsilon},
          .mlp = {.gated = activation == "swiglu",
                  .gelu = activation == "gelu"         ? Exact
                          : activation == "gelu_quick" ? Quick
                                                       : Tanh,
                  .inner_epsilon = inner_epsilon},
          .mlp_ratio = mlp_width > 0 ? static_cast<double>(mlp_width) / static_cast<double>(width)
                                     : mlp_ratio,
          .norm_epsilon = norm_epsilon,
          .norms_after = norms_after,
          .layer_scale = layer_scale,
          .drop_path = rises ? drop_path * static_cast<double>(layer) / static_cast<double>(last)
                             : drop_path};
}

Extent VisionOptions::grid(Extent size) const {
  if (partial_patches == "fill") return size.in_tiles({patch_size, patch_size});
  // An image smaller than a patch still has one.
  return {std::max<int64_t>(1, size.rows / patch_size),
          std::max<int64_t>(1, size.columns / patch_size)};
}

}  // namespace phasor
