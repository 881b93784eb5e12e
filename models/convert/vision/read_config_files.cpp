#include <algorithm>
#include <regex>
#include <set>

#include "models/convert/pretrained_config.h"
#include "models/convert/vision/clip_towers.h"
#include "platform/core/error.h"
#include "platform/core/log.h"

namespace phasor {
namespace {

/// `default_value` also where `object` is none, or has a null.
Json entry_of(const Json& object, const std::string& key, const Json& default_value = nullptr) {
  return object.contains(key) && !object[key].is_null() ? object[key] : default_value;
}

/// [n, n] is n.
Json one_side(const Json& size) {
  return size.is_array() && size.size() == 2 && size[0] == size[1] ? size[0] : size;
}

/// Phasor doubles the first stage's heads in each stage, which the tensors' shapes then confirm.
Json first_heads(const Json& heads) {
  return heads.is_array() && !heads.empty() ? heads[0] : heads;
}

Json activation_named(const Json& name) {
  for (const char* tanh : {"gelu_new", "gelu_pytorch_tanh", "gelu_fast", "gelu_python_tanh"}) {
    if (name == tanh) return "gelu_tanh";
  }
  if (name == "quick_gelu") return "gelu_quick";
  return name == "gelu_python" ? Json("gelu") : name;
}

/// Of a number, a square {"height", "width"} or {"shortest_edge"}; otherwise 0.
double edge_of(const Json& size) {
  Json edge = size;
  if (size.is_object()) {
    const bool square = entry_of(size, "height") == entry_of(size, "width");
    edge = entry_of(size, "shortest_edge", square ? entry_of(size, "height") : Json());
  }
  return edge.is_number() ? edge.get<double>() : 0;
}

void read_crop(const Json& config, Json& found) {
  const Json size = entry_of(config, "size");
  const bool keeps_shape = size.contains("shortest_edge");
  if (entry_of(config, "do_center_crop", false) != true) {
    found["eval.crop"] = keeps_shape ? "resize the shorter side" : "squash";
    return;
  }
  const double ratio = edge_of(entry_of(config, "crop_size")) / std::max(edge_of(size), 1.0);
  found["eval.crop"] = keeps_shape ? "center" : ratio == 1 ? "squash" : "squash, then center";
  if (ratio > 0) found["eval.crop_ratio"] = ratio;
}

/// timm's `model_args` that change nothing in evaluation, or only what the tensors show.
bool is_harmless_argument(const std::string& key) {
  static const std::set<std::string> harmless{
      "num_classes", "in_chans",        "mlp_ratio",        "init_values",    "no_embed_class",
      "class_token", "qkv_bias",        "fc_norm",          "use_fc_norm",    "weight_init",
      "fix_init",    "strict_img_size", "dynamic_img_size", "dynamic_img_pad"};
  return harmless.contains(key) || key.find("drop_") != std::string::npos;
}

void read_timm_arguments(const Json& arguments, Json& found, const fs::path& origin) {
  static const std::map<std::string, std::string> keys{
      {"img_size", "data.image_size"}, {"patch_size", "model.patch_size"},
      {"embed_dim", "model.width"},    {"depth", "model.layers"},
      {"window_size", "model.window"}, {"rope_temperature", kAxialBaseKey}};
  for (const auto& item : arguments.items()) {
    const std::string& key = item.key();
    if (keys.contains(key)) {
      found[keys.at(key)] = one_side(item.value());
    } else if (key == "act_layer") {
      found["model.activation"] = activation_named(item.value());
    } else if (key == "depths") {
      found["model.depths"] = item.value();
    } else if (key == "num_heads") {
      found["model.heads"] = first_heads(item.value());
    } else if (key == "pos_embed") {
      if (item.value() != "learn") found["encoding.name"] = item.value();
    } else if (key != "global_pool" && !is_harmless_argument(key)) {
      fail("{}: model_args has {:.40} = {:.40}; expected a plain model without it", origin, key,
           dump_json(item.value()));
    }
  }
}

void require_plain(const Json& config, const fs::path& origin) {
  PretrainedConfig(config, origin).require("num_channels", 3);
  PretrainedConfig(config, origin).require("qkv_bias", true);
  PretrainedConfig(config, origin).require_plain();
}

std::optional<TowerFamily> tower_in_transformers(const Json& type) {
  if (type == "clip" || type == "clip_vision_model") return TowerFamily::Clip;
  if (type == "siglip" || type == "siglip_vision_model") return TowerFamily::Siglip;
  if (type == "blip-2" || type == "blip_2_vision_model") return TowerFamily::Eva;
  return std::nullopt;
}

Settings read_transformers_tower(const Json& whole, TowerFamily family, const fs::path& origin) {
  if (const Json type = entry_of(whole, "model_type"); tower_in_transformers(type) != family)
    fail("{}: model_type is {:.40}, but the tensors are those of another model", origin,
         dump_json(type));
  // Where an early CLIP has both, the first counts. A file leaves out what has its default.
  const Json config =
      entry_of(whole, "vision_config_dict", entry_of(whole, "vision_config", whole));
  if (!config.is_object()) fail("{}: expected an object as vision_config", origin);
  require_plain(whole, origin);
  require_plain(config, origin);
  const Json activation =
      entry_of(config, "hidden_act", family == TowerFamily::Clip ? "quick_gelu" : Json());
  return settings_from({{"data.image_size", one_side(entry_of(config, "image_size", 224))},
                        {"model.patch_size", one_side(entry_of(config, "patch_size"))},
                        {"model.activation", activation_named(activation)},
                        {"model.norm_epsilon", entry_of(config, "layer_norm_eps")},
                        {"model.width", entry_of(config, "hidden_size")},
                        {"model.mlp_width", entry_of(config, "intermediate_size")},
                        {"model.layers", entry_of(config, "num_hidden_layers")},
                        {"model.heads", entry_of(config, "num_attention_heads",
                                                 family == TowerFamily::Eva ? 16 : 12)}},
                       origin);
}

Json timm_tower_named(const Json& architecture, const VisionNames& names, const fs::path& origin) {
  const auto tower = tower_in_timm(architecture.is_string() ? architecture.get<std::string>() : "");
  if (!tower || tower->first != names.tower) {
    fail("{}: architecture is {:.60}; for these tensors, expected one like {}", origin,
         dump_json(architecture),
         names.tower == TowerFamily::Clip     ? "vit_large_patch14_clip_224"
         : names.tower == TowerFamily::Siglip ? "vit_so400m_patch14_siglip_384"
                                              : "eva02_large_patch14_clip_224");
  }
  return tower->second;
}

void read_timm_images(const Json& config, Json& found) {
  // Older files have these keys at the top.
  const Json images = entry_of(config, "pretrained_cfg", config);
  found.update({{"data.mean", entry_of(images, "mean")},
                {"data.std", entry_of(images, "std")},
                {"data.interpolation", entry_of(images, "interpolation")},
                {"eval.crop", entry_of(images, "crop_mode")},
                {"eval.crop_ratio", entry_of(images, "crop_pct")}});
  if (found["eval.crop"] == "squash" && found["eval.crop_ratio"] != 1)
    found["eval.crop"] = "squash, then center";
  if (const Json size = entry_of(images, "input_size"); size.is_array() && size.size() == 3)
    found["data.image_size"] = one_side(Json::array({size[1], size[2]}));
}

Settings read_timm_tower(const Json& config, const VisionNames& names, const fs::path& origin) {
  Json found = timm_tower_named(entry_of(config, "architecture"), names, origin);
  read_timm_images(config, found);
  read_timm_arguments(entry_of(config, "model_args", Json::object()), found, origin);
  if (entry_of(found, "model.activation") == "gelu" &&
      dump_json(entry_of(entry_of(config, "pretrained_cfg"), "notes")).find("QuickGELU") !=
          std::string::npos) {
    log::info("{} notes that these weights were trained with QuickGELU", origin);
    found["model.activation"] = "gelu_quick";
  }
  return settings_from(found, origin);
}

/// Of open_clip's own ViT.
Json read_open_clip_vit(const Json& model, int64_t width, const fs::path& origin) {
  const Json vision = entry_of(model, "vision_cfg");
  for (const char* key : {"scaled_cosine_attn", "scale_heads"})
    PretrainedConfig(vision, origin).require(key, false);
  const Json head = entry_of(vision, "head_width", 64);
  if (!head.is_number_integer() || head < 1 || head > width)
    fail("{}: head_width is {:.40}; expected a whole number from 1 to {}", origin, dump_json(head),
         width);
  const bool tanh = entry_of(entry_of(vision, "act_kwargs"), "approximate") == "tanh";
  return {{"model.heads", width / head.get<int64_t>()},
          {"model.layers", entry_of(vision, "layers")},
          {"model.activation", entry_of(model, "quick_gelu") == true ? "gelu_quick"
                               : tanh                                ? "gelu_tanh"
                                                                     : "gelu"},
          {"model.norm_epsilon", entry_of(entry_of(vision, "norm_kwargs"), "eps")}};
}

}  // namespace

bool is_vision_model_type(const Json& type) {
  return type == "vit" || type == "swin" || tower_in_transformers(type) || type == "siglip2" ||
         type == "siglip2_vision_model";
}

Settings read_open_clip_config(const Json& config, const StoredVision& stored,
                               const fs::path& origin) {
  const Json model = entry_of(config, "model_cfg", config);
  const Json vision = entry_of(model, "vision_cfg");
  if (!vision.is_object()) fail("{}: expected an object as model_cfg.vision_cfg", origin);
  const Json architecture = entry_of(vision, "timm_model_name");
  Json found =
      architecture.is_null()
          ? read_open_clip_vit(model, stored.shape(stored.names.patches + ".weight", 4)[0], origin)
          : timm_tower_named(architecture, stored.names, origin);
  const Json images = entry_of(config, "preprocess_cfg");
  const Json mode = entry_of(images, "resize_mode");
  found.update({{"data.image_size", one_side(entry_of(vision, "image_size"))},
                {"data.mean", entry_of(images, "mean")},
                {"data.std", entry_of(images, "std")},
                {"data.interpolation", entry_of(images, "interpolation")},
                {"eval.crop", mode == "shortest" ? Json("center") : mode}});
  if (mode == "shortest") found["eval.crop_ratio"] = 1.0;
  return settings_from(found, origin);
}

Settings read_transformers_config(const Json& config, const StoredVision& stored,
                                  const fs::path& origin) {
  const bool swin = stored.names.family == VisionFamily::Swin;
  if (stored.names.library != VisionLibrary::Transformers)
    fail("{}: is a config of transformers, but the tensors have another library's names", origin);
  if (stored.names.tower) return read_transformers_tower(config, *stored.names.tower, origin);
  PretrainedConfig(config, origin).require("model_type", swin ? "swin" : "vit");
  require_plain(config, origin);
  Json found{{"data.image_size", one_side(entry_of(config, "image_size", 224))},
             {"model.patch_size", one_side(entry_of(config, "patch_size"))},
             {"model.activation", activation_named(entry_of(config, "hidden_act"))},
             {"model.norm_epsilon", entry_of(config, "layer_norm_eps")}};
  if (swin) {
    PretrainedConfig(config, origin).require("use_absolute_embeddings", false);
    // The norms of its patches and merges do not follow this setting.
    PretrainedConfig(config, origin).require("layer_norm_eps", 1e-5);
    found.update({{"model.width", entry_of(config, "embed_dim")},
                  {"model.depths", entry_of(config, "depths")},
                  {"model.heads", first_heads(entry_of(config, "num_heads"))},
                  {"model.window", entry_of(config, "window_size", 7)}});
  } else {
    found.update({{"model.width", entry_of(config, "hidden_size")},
                  {"model.layers", entry_of(config, "num_hidden_layers")},
                  {"model.heads", entry_of(config, "num_attention_heads", 12)}});
  }
  return settings_from(found, origin);
}

Settings read_transformers_preprocessor(Json config, const VisionNames& names,
                                        const fs::path& origin) {
  if (!config.is_object()) fail("{}: expected a JSON object", origin);
  if (names.tower == TowerFamily::Clip) {
    // Its processor crops unless told not to, and takes a bare size for the shorter side.
    config.emplace("do_center_crop", true);
    if (config["size"].is_number()) config["size"] = {{"shortest_edge", config["size"]}};
  }
  PretrainedConfig(config, origin).require("do_rescale", true);
  PretrainedConfig(config, origin).require("rescale_factor", 1.0 / 255);
  const bool normalises = entry_of(config, "do_normalize", true) == true;
  Json found{{"data.mean", normalises ? entry_of(config, "image_mean") : Json(0)},
             {"data.std", normalises ? entry_of(config, "image_std") : Json(1)}};
  constexpr std::array kFilters{"nearest", "lanczos", "bilinear", "bicubic", "box", "hamming"};
  found["data.interpolation"] = entry_of(config, "resample");
  for (size_t number = 0; number < kFilters.size(); ++number) {
    if (found["data.interpolation"] == number) found["data.interpolation"] = kFilters[number];
  }
  read_crop(config, found);
  return settings_from(found, origin);
}

Settings read_timm_config(const Json& config, const StoredVision& stored, const fs::path& origin) {
  if (stored.names.tower) return read_timm_tower(config, stored.names, origin);
  const bool swin = stored.names.family == VisionFamily::Swin;
  const Json architecture = entry_of(config, "architecture");
  const std::string name = architecture.is_string() ? architecture.get<std::string>() : "";
  const std::regex known(
      swin ? R"(swin_(rope_\w+_)?[a-z]+_patch\d+_window\d+_\d+)"
           : R"((vit|deit3?)_[a-z]+_patch\d+(_rope(_mixed)?(_ape)?)?_\d+|\w+_LS)");
  if (name.size() > 80 || !std::regex_match(name, known)) {
    fail("{}: architecture is {:.60}; expected one like {}", origin, dump_json(architecture),
         swin ? "swin_tiny_patch4_window7_224"
              : "vit_base_patch16_224, deit3_base_patch16_224 or vit_base_patch16_rope_224");
  }
  const Json arguments = entry_of(config, "model_args", Json::object());
  const Json pool = stored.has(stored.names.class_token) ? "token" : "avg";
  for (const Json* holder : {&config, &arguments}) {
    // A backbone may have no pooling.
    if (entry_of(*holder, "global_pool") != Json(""))
      PretrainedConfig(*holder, origin).require("global_pool", pool);
  }

  Json found = Json::object();
  read_timm_images(config, found);
  if (swin && name.find("rope") == std::string::npos) found["eval.windows_grow"] = false;
  read_timm_arguments(arguments, found, origin);
  return overlay(settings_in_name(name, 0, origin), settings_from(found, origin));
}

std::vector<std::string> labels_in(const Json& config, int64_t count) {
  const Json by_number = entry_of(config, "id2label");
  const Json names = entry_of(config, "label_names");
  const Json descriptions = entry_of(config, "label_descriptions");
  std::vector<std::string> labels;
  for (int64_t number = 0; number < count; ++number) {
    const bool listed = names.is_array() && std::ssize(names) == count;
    Json label = listed ? names[number] : entry_of(by_number, std::to_string(number));
    if (label.is_string()) label = entry_of(descriptions, label.get<std::string>(), label);
    if (!label.is_string()) return {};
    labels.push_back(label.get<std::string>());
  }
  return labels;
}

}  // namespace phasor
