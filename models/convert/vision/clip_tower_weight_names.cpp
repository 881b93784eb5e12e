#include <ATen/ATen.h>

#include "models/convert/vision/clip_towers.h"
#include "platform/core/error.h"

namespace phasor {
namespace {

using Has = std::function<bool(const std::string&)>;

constexpr std::array kTowerPrefixes{"visual.trunk.", "visual.", "vision_model.", ""};

std::optional<VisionNames> tower_of_transformers(const Has& has) {
  VisionNames names{.library = VisionLibrary::Transformers,
                    .patches = "embeddings.patch_embedding",
                    .class_token = "embeddings.class_embedding",
                    .positions = "embeddings.position_embedding",
                    .embedding_norm = "pre_layrnorm",
                    .norm = "post_layernorm",
                    .block_pattern = "encoder.layers.{1}.",
                    .attention_norm = "layer_norm1",
                    .mlp_norm = "layer_norm2",
                    .up = "mlp.fc1",
                    .down = "mlp.fc2"};
  if (!has(names.patches + ".weight")) return std::nullopt;
  if (has("encoder.layers.0.self_attn.qkv.weight")) {
    // BLIP-2 holds EVA-CLIP's tower.
    names.tower = TowerFamily::Eva;
    names.qkv = {"self_attn.qkv"};
    names.output = "self_attn.projection";
  } else {
    names.tower = has(names.class_token) ? TowerFamily::Clip : TowerFamily::Siglip;
    names.positions += ".weight";
    names.qkv = {"self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"};
    names.output = "self_attn.out_proj";
  }
  return names;
}

std::optional<VisionNames> tower_of_open_clip(const Has& has) {
  if (!has("conv1.weight") || !has("transformer.resblocks.0.attn.in_proj_weight"))
    return std::nullopt;
  return VisionNames{.tower = TowerFamily::Clip,
                     .patches = "conv1",
                     .class_token = "class_embedding",
                     .positions = "positional_embedding",
                     .embedding_norm = "ln_pre",
                     .norm = "ln_post",
                     .block_pattern = "transformer.resblocks.{1}.",
                     .attention_norm = "ln_1",
                     .output = "attn.out_proj",
                     .mlp_norm = "ln_2",
                     .up = "mlp.c_fc",
                     .down = "mlp.c_proj",
                     .qkv_weights = {"attn.in_proj_weight"},
                     .qkv_biases = {"attn.in_proj_bias"}};
}

/// timm and the authors differ only within the blocks of EVA02.
VisionNames eva_names(VisionNames names, const Has& has) {
  const bool authors = has("blocks.0.attn.q_bias");
  names.tower = TowerFamily::Eva;
  if (authors) names.qkv_biases = {"attn.q_bias", "attn.k_bias", "attn.v_bias"};
  if (!has("blocks.0.attn.q_proj.weight")) return names;
  names.qkv = {"attn.q_proj", "attn.k_proj", "attn.v_proj"};
  names.attention_inner_norm = authors ? "attn.inner_attn_ln" : "attn.norm";
  names.gate = authors ? "mlp.w1" : "mlp.fc1_g";
  names.up = authors ? "mlp.w2" : "mlp.fc1_x";
  names.mlp_inner_norm = authors ? "mlp.ffn_ln" : "mlp.norm";
  names.down = authors ? "mlp.w3" : "mlp.fc2";
  if (!authors) names.qkv_biases = {"attn.q_proj.bias", "attn.k_proj.bias", "attn.v_proj.bias"};
  names.rows_first = true;
  return names;
}

std::optional<VisionNames> tower_of_timm(const Has& has, bool is_tower) {
  VisionNames names = vision_names(VisionLibrary::Timm, VisionFamily::Vit, false);
  names.head = "";
  if (!has(names.patches + ".weight") || !has(names.positions)) return std::nullopt;
  if (has("blocks.0.attn.q_bias") || has("blocks.0.attn.q_proj.weight"))
    return eva_names(names, has);
  if (has(names.embedding_norm + ".weight")) {
    names.tower = TowerFamily::Clip;
  } else if (!has(names.class_token) && (is_tower || has("attn_pool.latent"))) {
    names.tower = TowerFamily::Siglip;
  }
  return names.tower ? std::optional(names) : std::nullopt;
}

/// Pooling, the projection into the text's space, and buffers that follow from the sizes.
bool is_beside_tower(const std::string& name, TowerFamily family) {
  return name == "proj" || name.starts_with("head.") ||
         (family == TowerFamily::Siglip && name.starts_with("attn_pool.")) ||
         name.ends_with(".position_ids") || name.ends_with("rope.freqs_cos") ||
         name.ends_with("rope.freqs_sin");
}

}  // namespace

std::optional<VisionNames> recognise_tower(const Shapes& stored, const std::string& architecture) {
  for (const std::string prefix : kTowerPrefixes) {
    const Has has = [&](const std::string& name) { return stored.contains(prefix + name); };
    std::optional<VisionNames> names = tower_of_transformers(has);
    if (!names) names = tower_of_open_clip(has);
    if (!names) names = tower_of_timm(has, !prefix.empty() || tower_in_timm(architecture));
    if (!names) continue;
    names->prefix = prefix;
    return names;
  }
  return std::nullopt;
}

StoredVision tower_within(const StoredVision& whole) {
  const VisionNames& names = whole.names;
  Shapes shapes;
  for (auto [stored, shape] : whole.shapes) {
    if (!stored.starts_with(names.prefix)) continue;
    const std::string name = stored.substr(names.prefix.size());
    while ((name == names.class_token || name == names.positions) && shape.size() < 3)
      shape.insert(shape.begin(), 1);
    if (!is_beside_tower(name, names.tower.value())) shapes[name] = shape;
  }

  std::map<std::string, double> constants;
  const int64_t width = whole.shape(names.prefix + names.patches + ".weight", 4)[0];
  const auto supply = [&](const std::string& name, double value) {
    if (shapes.emplace(name, std::vector{width}).second) constants[name] = value;
  };
  // LAVIS's model ends before the last norm, and EVA's keys have no bias.
  if (!shapes.contains(names.norm + ".weight")) {
    supply(names.norm + ".weight", 1);
    supply(names.norm + ".bias", 0);
  }
  for (int64_t layer = 0;
       names.qkv_biases.size() == 3 && shapes.contains(names.block(0, layer) + names.qkv_biases[0]);
       ++layer)
    supply(names.block(0, layer) + names.qkv_biases[1], 0);

  return {whole.origin, names, shapes,
          [shapes, constants, prefix = names.prefix, read = whole.read](const std::string& name) {
            return constants.contains(name)
                       ? at::full(shapes.at(name), constants.at(name), at::kFloat)
                       : read(prefix + name).reshape(shapes.at(name));
          }};
}

void refuse_naflex(const Json& config, const Shapes& stored, const std::string& source) {
  const auto starts = [&](const char* key, const char* start) {
    return config.contains(key) && config[key].is_string() &&
           config[key].get<std::string>().starts_with(start);
  };
  bool naflex = starts("model_type", "siglip2") || starts("architecture", "naflexvit");
  for (const std::string prefix : kTowerPrefixes) {
    for (const char* name : {"embeddings.patch_embedding.weight", "embeds.proj.weight"})
      naflex |= stored.contains(prefix + name) && stored.at(prefix + name).size() == 2;
  }
  if (!naflex) return;
  fail(
      "{}: is a NaFlex model, whose images vary in shape; expected a SigLIP 2 of one resolution, "
      "such as google/siglip2-so400m-patch14-384",
      source);
}

}  // namespace phasor
