#include <regex>

#include "models/convert/vision/clip_towers.h"

namespace phasor {
namespace {

constexpr size_t kLongestArchitecture = 80;
constexpr int64_t kEnormousEvaWidth = 1792;

/// Null for a width that none has.
Json published_heads(int64_t width) {
  if (width % 64 != 0 || width > kEnormousEvaWidth) return nullptr;
  return std::min<int64_t>(width / 64, 16);
}

}  // namespace

Settings measure_tower(const StoredVision& stored) {
  const VisionNames& names = stored.names;
  const int64_t width = stored.shape(names.patches + ".weight", 4)[0];
  Json found{{"model.mlp_width", stored.shape(names.block(0, 0) + names.up + ".weight", 2)[0]},
             {"model.partial_patches", "drop"}};
  if (!stored.has(names.patches + ".bias")) found["model.patch_bias"] = false;
  if (stored.has(names.embedding_norm + ".weight")) found["model.embedding_norm"] = true;
  Json usual{{"model.heads", published_heads(width)},
             {"model.norm_epsilon", names.tower == TowerFamily::Clip ? 1e-5 : 1e-6}};
  if (names.tower == TowerFamily::Siglip) usual["model.activation"] = "gelu_tanh";
  if (names.tower == TowerFamily::Eva) {
    usual["model.activation"] = "gelu";
    if (width == kEnormousEvaWidth) usual["model.norms_after"] = true;
  }
  if (!names.gate.empty()) {
    found.update({{"model.activation", "swiglu"},
                  {"model.inner_norms", true},
                  {"encoding.name", "rope_axial+learned"}});
    usual.update({{kAxialBaseKey, 10000}, {"encoding.rope_axial.span", 16}});
  }
  Settings settings =
      overlay(settings_from(usual, "the published towers of this kind"), measure_vision(stored));
  settings.erase("model.mlp_ratio");
  return overlay(settings, settings_from(found, stored.origin));
}

Settings tower_defaults(TowerFamily family) {
  Json values{{"task", "image"}, {"data.interpolation", "bicubic"}};
  if (family == TowerFamily::Siglip) {
    values.update(
        {{"data.mean", {0.5, 0.5, 0.5}}, {"data.std", {0.5, 0.5, 0.5}}, {"eval.crop", "squash"}});
  } else {
    values.update({{"data.mean", {0.48145466, 0.4578275, 0.40821073}},
                   {"data.std", {0.26862954, 0.26130258, 0.27577711}},
                   {"eval.crop", "center"},
                   {"eval.crop_ratio", 1.0}});
  }
  return settings_from(values, "the family's default");
}

std::optional<std::pair<TowerFamily, Json>> tower_in_timm(const std::string& architecture) {
  if (architecture.size() > kLongestArchitecture) return std::nullopt;
  const auto is = [&](const char* pattern) {
    return std::regex_match(architecture, std::regex(pattern));
  };
  if (is(R"(vit_[a-z]+_patch\d+(_plus)?_clip(_quickgelu)?_\d+)")) {
    return std::pair(TowerFamily::Clip,
                     Json{{"model.activation", is(".*quickgelu.*") ? "gelu_quick" : "gelu"}});
  }
  if (is(R"(vit_[a-z0-9]+_patch\d+_siglip(_gap)?_\d+)")) {
    // Only the sizes that came with SigLIP 2 have the tanh there.
    const bool tanh = is("vit_(base_patch32.*|large_.*_512|so400m_patch16.*|giantopt.*)");
    return std::pair(TowerFamily::Siglip, Json{{"model.activation", tanh ? "gelu_tanh" : "gelu"}});
  }
  if (!is(R"(eva(02)?_[a-z]+_patch\d+(_clip)?_\d+)")) return std::nullopt;
  Json found = Json::object();
  if (is("eva02_enormous.*")) found["model.norms_after"] = true;
  return std::pair(TowerFamily::Eva, found);
}

}  // namespace phasor
