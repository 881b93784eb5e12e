#include "models/convert/vision/infer_settings.h"

#include <ATen/ATen.h>
#include <fmt/ranges.h>

#include <cmath>
#include <regex>

#include "models/convert/vision/clip_towers.h"
#include "platform/core/text.h"

namespace phasor {
namespace {

constexpr size_t kNameTail = 512;

struct NamedSize {
  const char* name;
  int64_t width;
  int64_t heads;
};
constexpr std::array<NamedSize, 8> kVitSizes{{{"tiny", 192, 3},
                                              {"small", 384, 6},
                                              {"medium", 512, 8},
                                              {"base", 768, 12},
                                              {"large", 1024, 16},
                                              {"huge", 1280, 16},
                                              {"giant", 1408, 16},
                                              {"gigantic", 1664, 16}}};

/// Null unless `area` is a square.
Json side_of(int64_t area, int64_t times = 1) {
  const int64_t side = std::llround(std::sqrt(area));
  return side * side == area ? Json(side * times) : Json();
}

std::vector<int64_t> depths_in(const StoredVision& stored) {
  const auto has_block = [&](int64_t stage, int64_t index) {
    return stored.has(stored.names.block(stage, index) + stored.names.attention_norm + ".weight");
  };
  std::vector<int64_t> depths;
  do {
    int64_t depth = 0;
    while (has_block(std::ssize(depths), depth)) ++depth;
    depths.push_back(depth);
  } while (stored.names.family == VisionFamily::Swin && has_block(std::ssize(depths), 0));
  return depths;
}

void measure_vit(const StoredVision& stored, int64_t width, int64_t patch, Json& found) {
  const VisionNames& names = stored.names;
  found["model.preset"] = width <= 192   ? "vit-tiny"
                          : width <= 384 ? "vit-small"
                          : width <= 768 ? "vit-base"
                                         : "vit-large";
  found["model.layers"] = depths_in(stored).front();
  found["model.class_token"] = stored.has(names.class_token);
  const bool learned = stored.has(names.positions);
  if (learned) {
    const int64_t rows = stored.shape(names.positions, 3)[1];
    found["data.image_size"] = side_of(side_of(rows).is_null() ? rows - 1 : rows, patch);
  } else if (stored.has("freqs_t_x")) {
    found["data.image_size"] = side_of(stored.shape("freqs_t_x", 1)[0], patch);
  }
  // Axial RoPE leaves no tensor behind.
  if (stored.has(names.frequencies)) {
    found["encoding.name"] = learned ? "rope_mixed+learned" : "rope_mixed";
    if (names.library == VisionLibrary::Timm)
      found["model.heads"] = stored.shape(names.frequencies, 4)[2];
  } else if (learned && names.library != VisionLibrary::RopeVit) {
    found["encoding.name"] = "learned";
  } else if (!learned && names.library == VisionLibrary::RopeVit) {
    found["encoding.name"] = "rope_axial";
  }
}

void measure_swin(const StoredVision& stored, int64_t width, int64_t patch, Json& found) {
  const VisionNames& names = stored.names;
  const std::vector<int64_t> depths = depths_in(stored);
  const bool deep = std::ranges::max(depths) > 6;
  found["model.preset"] = width > 96 ? "swin-base" : deep ? "swin-small" : "swin-tiny";
  found["model.depths"] = depths;
  const std::string block = names.block(0, 0);
  std::vector<std::string> parts;
  Json window;
  if (const std::string name = block + names.block_frequencies; stored.has(name)) {
    found["model.heads"] = stored.shape(name, 3)[1];
    parts.emplace_back(axial_base_of(stored.read(name)) ? "rope_axial" : "rope_mixed");
  }
  if (const std::string name = block + "attn.rope_t_x"; stored.has(name))
    window = side_of(stored.shape(name, 1)[0]);
  if (const std::string name = block + names.bias_table; stored.has(name)) {
    found["model.heads"] = stored.shape(name, 2)[1];
    if (const Json side = side_of(stored.shape(name, 2)[0]); !side.is_null())
      window = (side.get<int64_t>() + 1) / 2;
    parts.emplace_back("rpb");
  }
  if (stored.has(names.positions)) parts.emplace_back("learned");
  if (!parts.empty()) found["encoding.name"] = fmt::format("{}", fmt::join(parts, "+"));
  found["model.window"] = window;
  if (const std::string name = names.block(0, 1) + "attn_mask"; stored.has(name)) {
    const std::vector<int64_t>& mask = stored.shape(name, 3);  // [windows, tokens, tokens]
    found["data.image_size"] = side_of(mask[0] * mask[1], patch);
  } else if (!window.is_null() && depths.size() <= 8) {
    // In the published models, one window spans the last stage.
    found["data.image_size"] = (window.get<int64_t>() * patch) << (depths.size() - 1);
  }
}

/// The last match, since a file's own name comes after its folder's.
std::optional<std::smatch> last_match(const std::string& text, const char* pattern) {
  const std::regex expression(pattern);
  std::optional<std::smatch> last;
  for (std::sregex_iterator match(text.begin(), text.end(), expression), end; match != end; ++match)
    last = *match;
  return last;
}

std::optional<std::string> stage_difference(VisionLibrary library, Extent grid, int64_t window,
                                            bool shifts) {
  const auto uneven = [&](int64_t side) { return side > window && side % window != 0; };
  if ((uneven(grid.rows) || uneven(grid.columns)) &&
      (library == VisionLibrary::RopeVit || (library == VisionLibrary::Timm && shifts)))
    return "which its windows do not divide";
  const int64_t shorter = std::min(grid.rows, grid.columns);
  if (library != VisionLibrary::Timm && grid.rows != grid.columns &&
      (shorter < window || (shorter == window && shifts)))
    return "a rectangle that one window spans";
  return std::nullopt;
}

}  // namespace

Settings settings_from(const Json& values, const std::string& origin) {
  std::vector<std::string> assignments;
  for (const auto& item : values.items()) {
    if (!item.value().is_null()) assignments.push_back(item.key() + "=" + dump_json(item.value()));
  }
  Settings settings = parse_overrides(assignments);
  for (auto& [key, setting] : settings) setting.origin = origin;
  return settings;
}

Settings library_defaults(const VisionNames& names) {
  if (names.tower) return tower_defaults(*names.tower);
  const bool swin = names.family == VisionFamily::Swin;
  Json values{{"task", "image"},
              {"data.image_size", 224},
              {"data.mean", {0.485, 0.456, 0.406}},
              {"data.std", {0.229, 0.224, 0.225}},
              {"data.interpolation", "bicubic"},
              {"eval.crop", "center"},
              {"eval.crop_ratio", 0.9}};
  if (swin) values["eval.windows_grow"] = names.library == VisionLibrary::RopeVit;
  if (names.library == VisionLibrary::RopeVit) values["eval.crop_ratio"] = swin ? 0.875 : 1.0;
  if (names.library == VisionLibrary::Transformers) {
    values.update({{"data.mean", 0.5},
                   {"data.std", 0.5},
                   {"data.interpolation", "bilinear"},
                   {"eval.crop", "squash"},
                   {"eval.crop_ratio", nullptr},
                   {"model.norm_epsilon", swin ? 1e-5 : 1e-12}});
  }
  return settings_from(values, "the library's default");
}

Settings measure_vision(const StoredVision& stored) {
  const VisionNames& names = stored.names;
  const std::vector<int64_t>& kernel = stored.shape(names.patches + ".weight", 4);
  const int64_t width = kernel[0];
  const int64_t hidden = stored.shape(names.block(0, 0) + names.up + ".weight", 2)[0];
  Json found{
      {"model.width", width},
      {"model.patch_size", kernel[2]},
      {"model.mlp_ratio", static_cast<double>(hidden) / static_cast<double>(width)},
      {"model.layer_scale", stored.has(names.block(0, 0) + names.attention_gain) ? 1e-4 : 0}};
  (names.family == VisionFamily::Swin ? measure_swin : measure_vit)(stored, width, kernel[2],
                                                                    found);
  return settings_from(found, stored.origin);
}

Settings settings_in_name(const std::string& text, int64_t width, const std::string& origin) {
  const std::string name = to_lower(text.substr(text.size() - std::min(text.size(), kNameTail)));
  Json found = Json::object();
  std::string size;
  if (const auto swin = last_match(name, R"(swin_\w*window(\d{1,3})_(\d{1,4}))")) {
    found["model.window"] = std::stoi(swin->str(1));
    found["data.image_size"] = std::stoi(swin->str(2));
  } else if (const auto authors = last_match(
                 name,
                 R"((?:(rope_axial|rope_mixed)_(ape_)?)?deit_([a-z]+)_patch\d+_(?:\d+_)?ls)")) {
    const std::string rotary = authors->str(1);
    found["encoding.name"] =
        rotary.empty() ? "learned" : rotary + (authors->length(2) > 0 ? "+learned" : "");
    size = authors->str(3);
  } else if (const auto timm = last_match(
                 name, R"((vit|deit3?)_([a-z]+)_patch\d+(_rope(_mixed)?(_ape)?)?_(\d{1,4}))")) {
    if (timm->length(3) > 0) {
      found["encoding.name"] = fmt::format("rope_{}{}", timm->length(4) > 0 ? "mixed" : "axial",
                                           timm->length(5) > 0 ? "+learned" : "");
    }
    found["data.image_size"] = std::stoi(timm->str(6));
    size = timm->str(2);
  }
  for (const NamedSize& known : kVitSizes) {
    if (size == known.name && (width == 0 || width == known.width))
      found["model.heads"] = known.heads;
  }
  return settings_from(found, origin);
}

std::optional<std::string> difference_at(VisionLibrary library, const VisionOptions& options,
                                         Extent size) {
  const bool swin = options.family == VisionFamily::Swin;
  const int64_t patch = options.patch_size;
  const bool fills_patches = swin && library == VisionLibrary::Transformers;
  if (!fills_patches && options.partial_patches == "fill" &&
      (size.rows % patch != 0 || size.columns % patch != 0))
    return fmt::format("patches of {} pixels do not divide {}x{}", patch, size.rows, size.columns);
  if (!swin) {
    if (library != VisionLibrary::RopeVit || size.rows == size.columns) return std::nullopt;
    return "its ViT is built for squares";
  }
  Extent grid = size.in_tiles({patch, patch});
  for (const int64_t depth : options.depths) {
    if (const auto reason = stage_difference(library, grid, options.window, depth > 1))
      return fmt::format("a stage has {}x{} tokens, {}", grid.rows, grid.columns, *reason);
    grid = grid.in_tiles({2, 2});
  }
  return std::nullopt;
}

}  // namespace phasor
