#include "models/convert/vision/weight_names.h"

#include <fmt/format.h>

#include <algorithm>

namespace phasor {
namespace {

/// `as_modules` are the names that version 5 has in memory; files have the others by default.
VisionNames transformers_names(VisionFamily family, bool as_modules) {
  const bool swin = family == VisionFamily::Swin;
  VisionNames names{.library = VisionLibrary::Transformers,
                    .family = family,
                    .patches = "embeddings.patch_embeddings.projection",
                    .norm = "layernorm",
                    .head = "classifier",
                    .attention_norm = "layernorm_before",
                    .mlp_norm = "layernorm_after"};
  if (as_modules) {
    names.qkv = {"attention.q_proj", "attention.k_proj", "attention.v_proj"};
    names.output = "attention.o_proj";
    names.up = "mlp.fc1";
    names.down = "mlp.fc2";
  } else {
    const std::string attention = swin ? "attention.self." : "attention.attention.";
    names.qkv = {attention + "query", attention + "key", attention + "value"};
    names.output = "attention.output.dense";
    names.up = "intermediate.dense";
    names.down = "output.dense";
  }
  if (swin) {
    names.patch_norm = "embeddings.norm";
    names.block_pattern = "encoder.layers.{0}.blocks.{1}.";
    names.merge_pattern = "encoder.layers.{0}.downsample";
    names.bias_table = fmt::format("attention.{}.relative_position_bias_table",
                                   as_modules ? "relative_position_bias" : "self");
  } else {
    names.class_token = "embeddings.cls_token";
    names.positions = "embeddings.position_embeddings";
    names.block_pattern = as_modules ? "layers.{1}." : "encoder.layer.{1}.";
  }
  return names;
}

}  // namespace

std::string VisionNames::block(int64_t stage, int64_t index) const {
  return fmt::format(fmt::runtime(block_pattern), stage, index);
}

VisionNames vision_names(VisionLibrary library, VisionFamily family, bool rotary) {
  const bool timm = library == VisionLibrary::Timm;
  VisionNames names{.library = library,
                    .family = family,
                    .patches = "patch_embed.proj",
                    .norm = "norm",
                    .head = "head",
                    .qkv = {"attn.qkv"},
                    .attention_norm = "norm1",
                    .output = "attn.proj",
                    .mlp_norm = "norm2",
                    .up = "mlp.fc1",
                    .down = "mlp.fc2"};
  if (family == VisionFamily::Vit) {
    names.class_token = "cls_token";
    names.positions = "pos_embed";
    names.embedding_norm = timm ? "norm_pre" : "";
    names.frequencies = timm ? "rope.freqs" : "freqs";
    names.block_pattern = "blocks.{1}.";
    names.attention_gain = timm && !rotary ? "ls1.gamma" : "gamma_1";
    names.mlp_gain = timm && !rotary ? "ls2.gamma" : "gamma_2";
    return names;
  }
  names.patch_norm = "patch_embed.norm";
  names.block_pattern = "layers.{0}.blocks.{1}.";
  names.merge_pattern = "layers.{0}.downsample";
  names.merge_leads = timm;
  names.bias_table = "attn.relative_position_bias_table";
  if (timm) {
    names.head = "head.fc";
  } else {
    names.positions = "absolute_pos_embed";
    names.block_frequencies = "attn.rope_freqs";
  }
  return names;
}

std::optional<VisionNames> recognise_vision_names(const Shapes& stored) {
  using enum VisionLibrary;
  using enum VisionFamily;
  const auto has = [&](const std::string& name) { return stored.contains(name); };
  for (const VisionFamily family : {Vit, Swin}) {
    for (const bool as_modules : {false, true}) {
      VisionNames names = transformers_names(family, as_modules);
      if (has(names.block(0, 0) + names.qkv.front() + ".weight")) return names;
    }
  }
  if (has("layers.0.blocks.0.attn.qkv.weight")) {
    const bool original = has("layers.0.downsample.reduction.weight") || has("head.weight") ||
                          has("layers.0.blocks.0.attn.rope_freqs");
    return vision_names(original ? RopeVit : Timm, Swin, false);
  }
  if (!has("blocks.0.attn.qkv.weight")) return std::nullopt;
  if (has("rope.freqs")) return vision_names(Timm, Vit, true);
  return vision_names(has("blocks.0.gamma_1") || has("freqs") ? RopeVit : Timm, Vit, false);
}

std::map<std::string, VisionPlace> vision_places(const VisionNames& names,
                                                 const std::vector<int64_t>& stages) {
  using Form = VisionPlace::Form;
  std::map<std::string, VisionPlace> places;
  const auto add = [&](const std::string& name, const std::string& within,
                       const std::string& stored_name, Form form = Form::Plain, int64_t layer = 0) {
    if (!stored_name.empty()) places[name] = {{within + stored_name}, form, layer};
  };
  const auto add_module = [&](const std::string& name, const std::string& within,
                              const std::vector<std::string>& parts) {
    for (const char* end : {".weight", ".bias"}) {
      for (const std::string& part : parts) {
        if (!part.empty()) places[name + end].names.push_back(within + part + end);
      }
    }
  };
  const auto rename = [&](const std::string& name, const std::string& within,
                          std::vector<std::string> parts) {
    for (std::string& part : parts) part.insert(0, within);
    if (!parts.empty()) places[name].names = parts;
  };
  const bool swin = names.family == VisionFamily::Swin;
  add_module("patches", "", {names.patches});
  places["patches.weight"].form = Form::Kernel;
  add_module("patches.norm", "", {names.patch_norm});
  add_module("embedding_norm", "", {names.embedding_norm});
  add("class_token", "", names.class_token, Form::ClassToken);
  add(swin ? "encoding.learned.stage0.table" : "encoding.learned.table", "", names.positions,
      Form::Positions);
  add_module("norm", "", {names.norm});
  add_module("head", "", {names.head});

  int64_t layer = 0;
  for (int64_t stage = 0; stage < std::ssize(stages); ++stage) {
    if (stage > 0) {
      const std::string merge =
          fmt::format(fmt::runtime(names.merge_pattern), names.merge_leads ? stage : stage - 1);
      add_module(fmt::format("blocks.{}.merge.norm", layer), merge, {".norm"});
      add(fmt::format("blocks.{}.merge.weight", layer), merge, ".reduction.weight");
    }
    for (int64_t index = 0; index < stages[stage]; ++index, ++layer) {
      const std::string name = fmt::format("blocks.{}.", layer);
      const std::string block = names.block(stage, index);
      add_module(name + "attention_norm", block, {names.attention_norm});
      add_module(name + "attention.qkv", block, names.qkv);
      rename(name + "attention.qkv.weight", block, names.qkv_weights);
      rename(name + "attention.qkv.bias", block, names.qkv_biases);
      add_module(name + "attention.inner_norm", block, {names.attention_inner_norm});
      add_module(name + "attention.output", block, {names.output});
      add(name + "attention_gain", block, names.attention_gain);
      add_module(name + "mlp_norm", block, {names.mlp_norm});
      add_module(name + "mlp.up", block, {names.gate, names.up});
      add_module(name + "mlp.inner_norm", block, {names.mlp_inner_norm});
      add_module(name + "mlp.down", block, {names.down});
      add(name + "mlp_gain", block, names.mlp_gain);
      add(fmt::format("encoding.rope_mixed.{}.frequencies", layer), "", names.frequencies,
          Form::Frequencies, layer);
      add(fmt::format("encoding.rope_mixed.stage{}.{}.frequencies", stage, layer), block,
          names.block_frequencies);
      add(fmt::format("encoding.rpb.stage{}.{}.table", stage, layer), block, names.bias_table,
          Form::Offsets);
    }
  }
  return places;
}

bool is_vision_buffer(const std::string& name) {
  return std::ranges::any_of(std::array{".relative_position_index", ".attn_mask", ".rope_t_x",
                                        ".rope_t_y", "freqs_t_x", "freqs_t_y"},
                             [&](const char* end) { return name.ends_with(end); });
}

bool is_beside_vision_backbone(const std::string& name) {
  return name.starts_with("pooler.") || name.starts_with("decoder.") ||
         name.ends_with("mask_token");
}

}  // namespace phasor
