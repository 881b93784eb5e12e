#include <c10/util/accumulate.h>

#include <bit>
#include <catch2/catch_test_macros.hpp>
#include <fstream>

#include "launch/tools/convert/import.h"
#include "launch/trainer/config/run_config.h"
#include "tests/support/folder.h"
#include "tests/support/program.h"
#include "tests/support/refusal.h"

namespace phasor::test {
namespace {

struct TowerSizes {
  int64_t layers, width, hidden, patch, positions;
};

void add_module(Shapes& shapes, const std::string& name, const std::vector<int64_t>& weight) {
  shapes[name + ".weight"] = weight;
  shapes[name + ".bias"] = {weight[0]};
}

Shapes transformers_tower(bool clip, TowerSizes sizes) {
  const auto [layers, width, hidden, patch, positions] = sizes;
  const std::string start = "vision_model.embeddings.";
  Shapes shapes{{start + "position_embedding.weight", {positions, width}},
                {"text_model.embeddings.token_embedding.weight", {100, 8}}};
  add_module(shapes, start + "patch_embedding", {width, 3, patch, patch});
  add_module(shapes, "vision_model.post_layernorm", {width});
  if (clip) {
    shapes.erase(start + "patch_embedding.bias");
    shapes[start + "class_embedding"] = {width};
    add_module(shapes, "vision_model.pre_layrnorm", {width});
  }
  for (int64_t layer = 0; layer < layers; ++layer) {
    const std::string block = fmt::format("vision_model.encoder.layers.{}.", layer);
    for (const char* part : {"q", "k", "v", "out"})
      add_module(shapes, fmt::format("{}self_attn.{}_proj", block, part), {width, width});
    for (const char* norm : {"layer_norm1", "layer_norm2"})
      add_module(shapes, block + norm, {width});
    add_module(shapes, block + "mlp.fc1", {hidden, width});
    add_module(shapes, block + "mlp.fc2", {width, hidden});
  }
  return shapes;
}

/// Under the authors' names.
Shapes eva_tower(bool second, const std::string& prefix, TowerSizes sizes) {
  const auto [layers, width, hidden, patch, positions] = sizes;
  Shapes shapes{{prefix + "cls_token", {1, 1, width}},
                {prefix + "pos_embed", {1, positions, width}}};
  add_module(shapes, prefix + "patch_embed.proj", {width, 3, patch, patch});
  add_module(shapes, prefix + "norm", {width});
  add_module(shapes, prefix + "head", {1024, width});
  for (int64_t layer = 0; layer < layers; ++layer) {
    const std::string block = fmt::format("{}blocks.{}.", prefix, layer);
    for (const char* bias : {"attn.q_bias", "attn.v_bias"}) shapes[block + bias] = {width};
    for (const char* norm : {"norm1", "norm2"}) add_module(shapes, block + norm, {width});
    add_module(shapes, block + "attn.proj", {width, width});
    add_module(shapes, block + (second ? "mlp.w1" : "mlp.fc1"), {hidden, width});
    add_module(shapes, block + (second ? "mlp.w3" : "mlp.fc2"), {width, hidden});
    if (!second) {
      shapes[block + "attn.qkv.weight"] = {3 * width, width};
      continue;
    }
    for (const char* part : {"q", "k", "v"})
      shapes[fmt::format("{}attn.{}_proj.weight", block, part)] = {width, width};
    add_module(shapes, block + "attn.inner_attn_ln", {width});
    add_module(shapes, block + "mlp.w2", {hidden, width});
    add_module(shapes, block + "mlp.ffn_ln", {hidden});
    shapes[block + "attn.rope.freqs_cos"] = {positions - 1, 64};
  }
  return shapes;
}

/// A model's folder, whose fp16 weights are all zero and take no room on the disk.
struct HollowModel {
  explicit HollowModel(const Shapes& shapes, const std::string& config = "",
                       const std::string& preprocessor = "") {
    Json header;
    int64_t end = 0;
    for (const auto& [name, shape] : shapes) {
      const int64_t start = std::exchange(end, end + (2 * c10::multiply_integers(shape)));
      header[name] = {{"dtype", "F16"}, {"shape", shape}, {"data_offsets", {start, end}}};
    }
    const std::string text = header.dump();
    const auto length = std::bit_cast<std::array<char, 8>>(uint64_t{text.size()});
    weights = folder.write("model.safetensors", std::string(length.data(), 8) + text);
    fs::resize_file(weights, 8 + text.size() + end);
    if (!config.empty()) folder.write("config.json", config);
    if (!preprocessor.empty()) folder.write("preprocessor_config.json", preprocessor);
  }

  Checkpoint imported(const std::vector<std::string>& changes = {}) const {
    return import_model(folder.path(), parse_overrides(changes));
  }

  Folder folder;
  fs::path weights;
};

void check_config(const std::string& name, const HollowModel& source) {
  CAPTURE(name);
  const RunConfig found(stored_settings(source.imported(), "imported"), "imported");
  const RunConfig given =
      read_run_config(source_folder() / "launch/configs/video/towers" / (name + ".toml"), {});
  CHECK(given.config.to_toml() == found.config.to_toml());
}

std::string siglip_images(int side, int filter) {
  return fmt::format(
      R"({{"image_mean": [0.5, 0.5, 0.5], "image_std": [0.5, 0.5, 0.5], "resample": {1},
                         "size": {{"height": {0}, "width": {0}}}}})",
      side, filter);
}

constexpr TowerSizes kTinyTower{2, 128, 200, 14, 257};

}  // namespace

TEST_CASE("the towers' configs are what import makes of the published figures", "[towers]") {
  for (const int64_t side : {224, 336}) {
    check_config(
        side == 224 ? "clip-l" : "clip-l-336",
        HollowModel(
            transformers_tower(true, {24, 1024, 4096, 14, (side * side / 196) + 1}),
            fmt::format(
                R"({{"model_type": "clip", "vision_config": {{"hidden_size": 1024, "intermediate_size": 4096,
                                 "num_hidden_layers": 24, "num_attention_heads": 16, "patch_size": 14, "image_size": {}}}}})",
                side),
            fmt::format(R"({{"size": {0}, "crop_size": {0}, "do_center_crop": true, "resample": 3,
                                 "image_mean": [0.48145466, 0.4578275, 0.40821073],
                                 "image_std": [0.26862954, 0.26130258, 0.27577711]}})",
                        side)));
  }
  for (const auto& [name, filter] :
       {std::pair("siglip-so400m", 3), std::pair("siglip2-so400m", 2)}) {
    check_config(
        name,
        HollowModel(
            transformers_tower(false, {27, 1152, 4304, 14, 729}),
            R"({"model_type": "siglip", "vision_config": {"hidden_size": 1152, "intermediate_size": 4304,
                                       "num_hidden_layers": 27, "num_attention_heads": 16, "patch_size": 14, "image_size": 384}})",
            siglip_images(384, filter)));
  }
  check_config("siglip-base",
               HollowModel(transformers_tower(false, {12, 768, 3072, 16, 196}),
                           R"({"model_type": "siglip", "vision_config": {"patch_size": 16}})",
                           siglip_images(224, 3)));
  check_config("eva-clip-g", HollowModel(eva_tower(false, "", {40, 1408, 6144, 14, 257})));
  check_config("eva02-clip-l", HollowModel(eva_tower(true, "visual.", {24, 1024, 2730, 14, 257})));
}

TEST_CASE("the authors' EVA02-E is told from EVA01 by its width", "[towers]") {
  const Checkpoint enormous =
      HollowModel(eva_tower(false, "visual.", {2, 1792, 15360, 14, 257})).imported();
  CHECK_THAT(enormous.file("config.toml"),
             Catch::Matchers::ContainsSubstring("norms_after = true"));
}

TEST_CASE("NaFlex is refused by name, from its config or its tensors", "[towers]") {
  const Folder folder;
  for (const char* config :
       {R"({"model_type": "siglip2"})", R"({"architecture": "naflexvit_base_patch16_siglip"})"}) {
    folder.write("config.json", config);
    REQUIRE_REFUSED(import_model(folder.path(), {}), "is a NaFlex model");
  }
  Shapes shapes = transformers_tower(false, kTinyTower);
  shapes["vision_model.embeddings.patch_embedding.weight"] = {128, 768};
  REQUIRE_REFUSED(HollowModel(shapes).imported(), "is a NaFlex model");
}

TEST_CASE("a tower that is incomplete or unlike its config is refused", "[towers]") {
  const Shapes clip = transformers_tower(true, kTinyTower);
  REQUIRE_REFUSED(HollowModel(clip).imported(),
                  "--set model.activation=gelu_quick (OpenAI's CLIP)");
  REQUIRE_REFUSED(HollowModel(clip, R"({"model_type": "siglip"})").imported(),
                  "those of another model");
  REQUIRE_REFUSED(HollowModel(clip, "{}").imported(), "model_type is null");
  for (const auto& [entry, message] : std::map<std::string, std::string>{
           {R"("num_hidden_layers": 1)", "holds \"encoder.layers.1."},
           {R"("num_hidden_layers": 3)", "lack encoder.layers.2."},
           {R"("image_size": 336)", "position_embedding.weight has shape [1, 257, 128]"},
           {R"("hidden_act": "relu")", "model.activation = \"relu\""},
           {R"("intermediate_size": [])", "model.mlp_width"},
           {R"("auto_map": {"AutoModel": "own.Model"})", "auto_map is"}}) {
    const HollowModel model(
        clip, fmt::format(
                  R"({{"model_type": "clip", "vision_config": {{"num_attention_heads": 2, {}}}}})",
                  entry));
    REQUIRE_REFUSED(model.imported(), message);
  }
  for (const bool second : {false, true}) {
    const Shapes eva = eva_tower(second, "visual.", kTinyTower);
    for (const auto& [name, shape] : eva) {
      if (!name.starts_with("visual.blocks.1.") || name.ends_with("freqs_cos")) continue;
      CAPTURE(name);
      Shapes fewer = eva;
      fewer.erase(name);
      REQUIRE_REFUSED(HollowModel(fewer).imported(), "blocks.1.");
    }
  }
}

TEST_CASE("a tower with a value that is not finite leaves no checkpoint behind", "[towers]") {
  const HollowModel model(eva_tower(false, "", kTinyTower));
  std::fstream(model.weights, std::ios::in | std::ios::out | std::ios::binary)
          .seekp(-2, std::ios::end)
      << "\xff\x7f";
  const Folder out;
  REQUIRE_REFUSED(write_checkpoint(out / "tower", model.imported()),
                  "pos_embed holds values that are not finite");
  CHECK(fs::is_empty(out.path()));
}

}  // namespace phasor::test
