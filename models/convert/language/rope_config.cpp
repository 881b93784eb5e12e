#include "models/convert/language/rope_config.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <set>

#include "platform/core/error.h"

namespace phasor {
namespace {

constexpr const char* kOriginalLength = "original_max_position_embeddings";
constexpr const char* kPartial = "partial_rotary_factor";
constexpr int64_t kMaxOriginalLength = int64_t{1} << 30;
constexpr auto kRopeOnText =
    std::to_array<std::string_view>({"rope", "vrope", "rope_3d", "rope_compact", "rope_2d",
                                     "rope_share", "mrope_interleaved", "videorope"});

void read_yarn(const PretrainedConfig& scaling, Spectrum& spectrum) {
  spectrum.beta_fast = scaling.number("beta_fast", spectrum.beta_fast);
  spectrum.beta_slow = scaling.number("beta_slow", spectrum.beta_slow);
  scaling.require("truncate", true);
  if (scaling.has("mscale")) scaling.require("mscale_all_dim", nullptr);
  const double magnitude = spectrum.magnitude();
  if (std::abs(scaling.number("attention_factor", magnitude) - magnitude) > 1e-7)
    scaling.require("attention_factor", magnitude);
}

}  // namespace

RopeConfig parse_rope_config(const PretrainedConfig& config, int64_t context) {
  const PretrainedConfig scaling =
      config.inner(config.value("rope_scaling").empty() ? "rope_parameters" : "rope_scaling");
  for (const char* key : {"full_attention", "mrope_section"}) scaling.require(key, nullptr);
  RopeConfig rope;
  rope.rotary.base = (scaling.has("rope_theta") ? scaling : config).number("rope_theta", 10000);
  rope.rotary.pairing = "halves";

  const char* key = scaling.has("rope_type") ? "rope_type" : "type";
  const Json kind = scaling.value(key, "default");
  Spectrum& spectrum = rope.spectrum;
  if (kind == "proportional") {
    spectrum.keep = (scaling.has(kPartial) ? scaling : config).number(kPartial, 1);
    spectrum.factor = scaling.number("factor", 1);
    if (spectrum.factor != 1) spectrum.scaling = "linear";
    return rope;
  }
  for (const PretrainedConfig* place : {&config, &scaling}) place->require(kPartial, 1);
  if (kind == "default") return rope;
  if (kind != "linear" && kind != "yarn" && kind != "llama3" && kind != "dynamic") {
    scaling.refuse(key,
                   "of the scalings of RoPE, Phasor computes linear, yarn, llama3, dynamic and "
                   "proportional");
  }
  spectrum.scaling = kind.get<std::string>();
  spectrum.factor = scaling.number("factor");
  if (kind == "dynamic") {
    spectrum.original_length = context;  // For this scaling, transformers reads no other length.
    return rope;
  }
  if (kind != "linear") {
    spectrum.original_length = (config.has(kOriginalLength) ? config : scaling)
                                   .size(kOriginalLength, kMaxOriginalLength, context);
  }
  if (kind == "yarn") {
    read_yarn(scaling, spectrum);
  } else if (kind == "llama3") {
    spectrum.low_frequency_factor = scaling.number("low_freq_factor");
    spectrum.high_frequency_factor = scaling.number("high_freq_factor");
  }
  if (spectrum.factor == 1) spectrum = {};  // That is plain RoPE.
  return rope;
}

RopeConfig rope_on_text(const EncodingChoice& encoding, const Config& config,
                        const ModelShape& shape, const fs::path& checkpoint) {
  const auto refuse = [&](const std::string& key, std::string_view reason) {
    config.refuse(key, fmt::format("cannot be exported: transformers' Llama {}", reason));
  };
  if (std::ranges::count(kRopeOnText, encoding.name) == 0 ||
      encoding.parts.at(0).name != encoding.name) {
    fail(
        "{}: encoding.name = \"{}\" cannot be exported: transformers' Llama computes only the "
        "built-in {}; add --format transformers",
        checkpoint, encoding.name, fmt::join(kRopeOnText, ", "));
  }
  const std::set<int64_t> layers(encoding.layers.begin(), encoding.layers.end());
  if (!layers.empty() && std::ssize(layers) < shape.layers)
    refuse("encoding.layers", "has RoPE in every layer");
  Config options = config;
  RopeConfig rope{options.read<RotaryOptions>("encoding."), options.read<Spectrum>("encoding.")};
  if (rope.rotary.fraction != 1) refuse("encoding.fraction", "rotates all channels");
  if (shape.head_dim % 2 != 0) refuse("model.heads", "has heads of an even size");
  if (rope.spectrum.spectrum != "geometric")
    refuse("encoding.spectrum", "has geometric frequencies");
  const std::string& scaling = rope.spectrum.scaling;
  if (rope.spectrum.keep != 1 && scaling != "none" && scaling != "linear" && scaling != "ntk")
    refuse("encoding.keep", fmt::format("rotates all pairs under {} scaling", scaling));
  return rope;
}

Json rope_config_settings(const RopeConfig& rope, int64_t head_dim) {
  const Spectrum& spectrum = rope.spectrum;
  double base = rope.rotary.base;
  Json scaling;
  if (spectrum.scaling == "ntk") {
    const auto size = static_cast<double>(head_dim);
    if (head_dim > 2) base *= std::pow(spectrum.factor, size / (size - 2));
  } else if (spectrum.scaling != "none") {
    scaling = {{"rope_type", spectrum.scaling}, {"factor", spectrum.factor}};
  }
  if (spectrum.scaling == "yarn") {
    scaling.update({{kOriginalLength, spectrum.original_length.value_or(0)},
                    {"beta_fast", spectrum.beta_fast},
                    {"beta_slow", spectrum.beta_slow}});
  } else if (spectrum.scaling == "llama3") {
    scaling.update({{kOriginalLength, spectrum.original_length.value_or(0)},
                    {"low_freq_factor", spectrum.low_frequency_factor},
                    {"high_freq_factor", spectrum.high_frequency_factor}});
  }
  if (spectrum.keep != 1) {
    scaling = {{"rope_type", "proportional"},
               {kPartial, spectrum.keep},
               {"factor", spectrum.scaling == "linear" ? spectrum.factor : 1}};
  }
  Json settings{{"rope_theta", base}, {"rope_scaling", scaling}};
  if (spectrum.scaling == "dynamic")
    settings["max_position_embeddings"] = spectrum.original_length.value_or(0);
  return settings;
}

}  // namespace phasor
