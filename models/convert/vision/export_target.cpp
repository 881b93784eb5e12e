#include "models/convert/vision/export_target.h"

#include <ATen/ATen.h>
#include <fmt/format.h>

namespace phasor {
namespace {

using Rotary = KnownEncoding::Rotary;

/// Python rounds the MLP's width down, so a ratio just short of a whole width gets a nudge.
double ratio_for_python(const VisionOptions& options) {
  const int64_t hidden = options.block().hidden(options.width);
  const auto width = static_cast<double>(options.width);
  if (static_cast<int64_t>(width * options.mlp_ratio) == hidden) return options.mlp_ratio;
  return (static_cast<double>(hidden) / width) + 1e-9;
}

Json size_for_python(Extent size) {
  return size.rows == size.columns ? Json(size.rows) : Json::array({size.rows, size.columns});
}

/// Both return the architecture.
std::string describe_vit(const VisionTarget& target, const KnownEncoding& encoding,
                         Json& arguments) {
  const VisionOptions& options = target.options;
  const bool rotary = encoding.rotary != Rotary::None;
  const bool mixed = encoding.rotary == Rotary::Mixed;
  arguments.update({{"depth", options.layers}, {"num_heads", options.heads}});
  if (target.library == VisionLibrary::RopeVit) {
    arguments["qkv_bias"] = true;
    if (!rotary) return "vit_models";
    arguments.update(
        {{"rope_theta", encoding.base}, {"rope_mixed", mixed}, {"use_ape", encoding.learned}});
    return "rope_vit_models";
  }
  arguments["no_embed_class"] = true;
  if (options.layer_scale > 0 || rotary)
    arguments["init_values"] = options.layer_scale > 0 ? options.layer_scale : 1;
  if (!options.class_token) {
    arguments.update({{"class_token", false},
                      {"global_pool", "avg"},
                      {rotary ? "use_fc_norm" : "fc_norm", false}});
  }
  if (rotary) {
    arguments["rope_temperature"] = encoding.base;
    return fmt::format("vit_base_patch16_rope{}{}_224", mixed ? "_mixed" : "",
                       encoding.learned ? "_ape" : "");
  }
  if (options.activation != "gelu")
    arguments["act_layer"] = options.activation == "gelu_quick" ? "quick_gelu" : options.activation;
  if (!encoding.learned) arguments["pos_embed"] = "none";
  return options.embedding_norm ? "vit_base_patch16_clip_224" : "vit_base_patch16_224";
}

std::string describe_swin(const VisionTarget& target, const KnownEncoding& encoding,
                          Json& arguments) {
  const VisionOptions& options = target.options;
  arguments.update({{"depths", options.depths}, {"window_size", options.window}});
  for (size_t stage = 0; stage < options.depths.size(); ++stage)
    arguments["num_heads"].push_back(options.heads << stage);
  if (target.library == VisionLibrary::Timm) return "swin_tiny_patch4_window7_224";
  if (encoding.rotary == Rotary::None) {
    arguments["ape"] = encoding.learned;
    return "SwinTransformer";
  }
  arguments.update({{"rope_theta", encoding.base},
                    {"rope_mixed", encoding.rotary == Rotary::Mixed},
                    {"use_rpb", encoding.rpb}});
  return "RoPESwinTransformer";
}

/// What the library is to compute: the encoding, or none.
KnownEncoding exported_encoding(const VisionTarget& target) {
  return target.computes_encoding() ? *target.encoding : KnownEncoding();
}

void complete_swin(const VisionTarget& target, const VisionNames& names, NamedTensors& tensors) {
  const VisionOptions& options = target.options;
  const KnownEncoding encoding = exported_encoding(target);
  Extent grid = target.size.in_tiles({options.patch_size, options.patch_size});
  for (int64_t stage = 0; stage < std::ssize(options.depths); ++stage) {
    const int64_t heads = options.heads << stage;
    const int64_t offsets = ((2 * std::min(options.window, grid.rows)) - 1) *
                            ((2 * std::min(options.window, grid.columns)) - 1);
    for (int64_t index = 0; index < options.depths[stage]; ++index) {
      const std::string block = names.block(stage, index);
      if (encoding.rotary == Rotary::None)
        tensors.emplace(block + names.bias_table, at::zeros({offsets, heads}));
      if (encoding.rotary == Rotary::Axial) {
        tensors[block + names.block_frequencies] =
            axial_as_mixed(encoding.base, heads, options.width / options.heads);
      }
    }
    grid = grid.in_tiles({2, 2});
  }
}

}  // namespace

std::optional<std::string> VisionTarget::lacks() const {
  if (options.activation == "swiglu") return "SwiGLU";
  if (options.inner_norms) return "model.inner_norms";
  if (options.norms_after) return "model.norms_after";
  // timm drops the patches' bias exactly where it has that norm.
  if (options.embedding_norm == options.patch_bias)
    return "model.embedding_norm equal to model.patch_bias";
  if (options.embedding_norm &&
      (library != VisionLibrary::Timm || exported_encoding(*this).rotary != Rotary::None))
    return "model.embedding_norm and this encoding";
  return std::nullopt;
}

bool VisionTarget::computes_encoding() const {
  if (!encoding) return false;
  const bool rotary = encoding->rotary != Rotary::None;
  const bool timm = library == VisionLibrary::Timm;
  if (rotary && (options.width / options.heads) % 4 != 0) return false;
  if (options.family == VisionFamily::Swin)
    return timm ? !rotary && !encoding->learned : !(rotary && encoding->learned);
  return !encoding->rpb && (timm || (options.class_token && (rotary || encoding->learned)));
}

std::vector<std::string> VisionTarget::differences() const {
  const bool swin = options.family == VisionFamily::Swin;
  const bool takes_activation =
      !swin && library == VisionLibrary::Timm && exported_encoding(*this).rotary == Rotary::None;
  std::vector<std::string> found;
  if (const double epsilon = swin || options.embedding_norm ? 1e-5 : 1e-6;
      options.norm_epsilon != epsilon) {
    found.push_back(fmt::format("its LayerNorm has epsilon {}, unless norm_layer gives it {}",
                                epsilon, options.norm_epsilon));
  }
  if (options.activation != "gelu" && !takes_activation) found.emplace_back("its GELU is exact");
  if (const auto reason = difference_at(library, options, size)) found.push_back(*reason);
  return found;
}

Json VisionTarget::config() const {
  Json arguments{{"img_size", size_for_python(size)},
                 {"patch_size", options.patch_size},
                 {"embed_dim", options.width},
                 {"mlp_ratio", ratio_for_python(options)},
                 {"num_classes", classes}};
  const std::string architecture =
      (options.family == VisionFamily::Swin ? describe_swin : describe_vit)(
          *this, exported_encoding(*this), arguments);
  return {{"architecture", architecture}, {"model_args", arguments}, {"num_classes", classes}};
}

NamedTensors VisionTarget::tensors(const NamedTensors& weights) const {
  const bool rotary = exported_encoding(*this).rotary != Rotary::None;
  const VisionNames names = vision_names(library, options.family, rotary);
  NamedTensors converted = export_vision_tensors(weights, names, options, computes_encoding());
  if (options.family == VisionFamily::Swin) {
    complete_swin(*this, names, converted);
  } else if (rotary || library == VisionLibrary::RopeVit) {
    for (int64_t layer = 0; layer < options.layers; ++layer) {
      for (const std::string& gain : {names.attention_gain, names.mlp_gain})
        converted.emplace(names.block(0, layer) + gain, at::ones({options.width}));
    }
  }
  return converted;
}

}  // namespace phasor
