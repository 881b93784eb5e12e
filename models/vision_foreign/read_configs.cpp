#include <algorithm>
#include <regex>
#include <set>

#include "models/vision_foreign/findings.h"
#include "platform/core/error.h"

namespace phasor {
namespace {

/// `fallback` also where `object` is none, or has a null.
Json entry_of(const Json& object, const std::string& key, const Json& fallback = nullptr) {
  return object.contains(key) && !object[key].is_null() ? object[key] : fallback;
}

void require_entry(const Json& object, const std::string& key, const Json& expected,
                   const fs::path& origin) {
  if (const Json found = entry_of(object, key, expected); found != expected) {
    fail("{}: {} is {:.40}, but Phasor computes this model only with {}", origin, key,
         dump_json(found), dump_json(expected));
  }
}

/// [n, n] is n.
Json one_side(const Json& size) {
  return size.is_array() && size.size() == 2 && size[0] == size[1] ? size[0] : size;
}

/// Ours double from the first stage's, which the tensors' shapes then confirm.
Json first_heads(const Json& heads) {
  return heads.is_array() && !heads.empty() ? heads[0] : heads;
}

Json activation_named(const Json& name) {
  for (const char* tanh : {"gelu_new", "gelu_pytorch_tanh", "gelu_fast", "gelu_python_tanh"}) {
    if (name == tanh) return "gelu_tanh";
  }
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
      {"img_size", "data.image_size"},    {"patch_size", "model.patch_size"},
      {"embed_dim", "model.width"},       {"depth", "model.layers"},
      {"window_size", "model.window"},    {"act_layer", "model.activation"},
      {"rope_temperature", kAxialBaseKey}};
  for (const auto& item : arguments.items()) {
    const std::string& key = item.key();
    if (keys.contains(key)) {
      found[keys.at(key)] = one_side(item.value());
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

}  // namespace

Settings read_transformers_config(const Json& config, const StoredVision& stored,
                                  const fs::path& origin) {
  const bool swin = stored.names.family == VisionFamily::Swin;
  if (stored.names.library != VisionLibrary::Transformers)
    fail("{}: is a config of transformers, but the tensors have another library's names", origin);
  require_entry(config, "model_type", swin ? "swin" : "vit", origin);
  require_entry(config, "num_channels", 3, origin);
  require_entry(config, "qkv_bias", true, origin);
  for (const char* key : {"pruned_heads", "quantization_config", "auto_map"}) {
    if (!entry_of(config, key).empty())
      fail("{}: has {}; expected a plain model without it", origin, key);
  }
  Json found{{"data.image_size", one_side(entry_of(config, "image_size", 224))},
             {"model.patch_size", one_side(entry_of(config, "patch_size"))},
             {"model.activation", activation_named(entry_of(config, "hidden_act"))},
             {"model.norm_epsilon", entry_of(config, "layer_norm_eps")}};
  if (swin) {
    require_entry(config, "use_absolute_embeddings", false, origin);
    // The norms of its patches and merges do not follow this setting.
    require_entry(config, "layer_norm_eps", 1e-5, origin);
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

Settings read_transformers_preprocessor(const Json& config, const fs::path& origin) {
  require_entry(config, "do_rescale", true, origin);
  require_entry(config, "rescale_factor", 1.0 / 255, origin);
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
      require_entry(*holder, "global_pool", pool, origin);
  }

  // Older files have these keys at the top.
  const Json images = entry_of(config, "pretrained_cfg", config);
  Json found{{"data.mean", entry_of(images, "mean")},
             {"data.std", entry_of(images, "std")},
             {"data.interpolation", entry_of(images, "interpolation")},
             {"eval.crop", entry_of(images, "crop_mode")},
             {"eval.crop_ratio", entry_of(images, "crop_pct")}};
  if (found["eval.crop"] == "squash" && found["eval.crop_ratio"] != 1)
    found["eval.crop"] = "squash, then center";
  if (const Json size = entry_of(images, "input_size"); size.is_array() && size.size() == 3)
    found["data.image_size"] = one_side(Json::array({size[1], size[2]}));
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
