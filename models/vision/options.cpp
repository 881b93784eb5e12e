#include "models/vision/options.h"

#include <fmt/format.h>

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
       "model.layer_scale=0", "encoding.name=rpb", "encoding.rope_axial.base=50"});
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
             "ViT: classify from a class token, or else from the mean of the patches");
  } else {
    keys.add("model.depths", depths, "Swin: blocks in each stage; from the preset")
        .between(1, 128)
        .fallback.reset();
    keys.add("model.window", window, "Swin: the side of a window at data.image_size, in tokens")
        .between(1, 256);
    keys.add("eval.windows_grow", windows_grow,
             "Swin: at another resolution, windows grow with the image")
        .may_change();
  }
  declare_sizes(keys);
  keys.add("model.patch_size", patch_size, "The side of a patch in pixels; from the preset")
      .between(1, 256)
      .fallback.reset();
  keys.add("model.mlp_ratio", mlp_ratio, "The width inside a block's network, over model.width")
      .above(0)
      .at_most(64);
  keys.add("model.activation", activation, "GELU, or its approximation by tanh")
      .one_of({"gelu", "gelu_tanh"});
  keys.add("model.norm_epsilon", norm_epsilon, "Of LayerNorm; from the preset")
      .between(1e-30, 1)
      .fallback.reset();
  keys.add("model.layer_scale", layer_scale,
           "LayerScale's first value, or 0 for none; from the preset")
      .at_least(0)
      .fallback.reset();
  keys.add("model.drop_path", drop_path,
           "Stochastic depth: in every block of a ViT; in Swin it rises from 0 to this")
      .at_least(0)
      .below(1);
}

void VisionOptions::check(const Config& config) const {
  check_sizes(config);
  if (family == VisionFamily::Swin && (depths.empty() || depths.size() > kMostStages)) {
    config.refuse("model.depths", fmt::format("must have 1 to {} entries", kMostStages));
  }
}

BlockOptions VisionOptions::block() const {
  return {.mlp = {.gelu = activation == "gelu" ? ops::GeluForm::Exact : ops::GeluForm::Tanh},
          .mlp_ratio = mlp_ratio,
          .norm_epsilon = norm_epsilon,
          .layer_scale = layer_scale,
          .drop_path = drop_path};
}

}  // namespace phasor
