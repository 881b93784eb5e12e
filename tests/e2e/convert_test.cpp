#include <ATen/ATen.h>

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <cmath>

#include "checkpoints/checkpoint.h"
#include "checkpoints/formats/safetensors.h"
#include "datasets/text/tokenizers/tokenizer.h"
#include "launch/tools/convert/export.h"
#include "launch/tools/convert/import.h"
#include "tests/support/folder.h"
#include "tests/support/program.h"

namespace phasor {
namespace {

using Catch::Matchers::ContainsSubstring;

// A GPT-2 of one layer, as transformers lays it out.
struct PretrainedModel {
  Json config{{"model_type", "gpt2"}, {"vocab_size", 260}, {"n_positions", 16},
              {"n_layer", 1},         {"n_head", 2},       {"n_embd", 8}};
  NamedTensors weights;

  PretrainedModel() {
    at::manual_seed(1);
    const std::map<std::string, std::vector<int64_t>> modules{{"wte", {260, 8}},
                                                              {"wpe", {16, 8}},
                                                              {"h.0.ln_1", {8}},
                                                              {"h.0.attn.c_attn", {8, 24}},
                                                              {"h.0.ln_2", {8}},
                                                              {"h.0.attn.c_proj", {8, 8}},
                                                              {"h.0.mlp.c_fc", {8, 32}},
                                                              {"h.0.mlp.c_proj", {32, 8}},
                                                              {"ln_f", {8}}};
    for (const auto& [name, shape] : modules) {
      weights[name + ".weight"] = at::randn(shape);
      if (!name.starts_with('w')) weights[name + ".bias"] = at::randn({shape.back()});
    }
  }

  std::string save(const test::Folder& folder) const {
    folder.write("hf/config.json", config.dump());
    folder.write("hf/tokenizer.json", read_tokenizer_definition("bytes"));
    write_safetensors(folder / "hf/model.safetensors", weights);
    return folder / "hf";
  }
};

TEST_CASE("a model that is imported and exported again is unchanged", "[exchange]") {
  const test::Folder folder;
  const PretrainedModel model;
  test::phasor_output({"import", model.save(folder), "--out", folder / "ours"}, 2);
  const Checkpoint ours = read_checkpoint(folder / "ours", {"model"});
  CHECK(ours.state["vocabulary"] == 260);
  const at::Tensor square = ours.groups.at("model").at("blocks.0.attention.output.weight");
  CHECK(square.equal(model.weights.at("h.0.attn.c_proj.weight").t()));

  test::phasor_output({"export", folder / "ours", "--out", folder / "back"});
  const NamedTensors back = read_safetensors(folder / "back/model.safetensors");
  CHECK(back.size() == model.weights.size());
  for (const auto& [name, weight] : model.weights) {
    CHECK(back.at("transformer." + name).equal(weight));
  }
  const Json config = read_json(folder / "back/config.json");
  for (const auto& item : model.config.items()) CHECK(config[item.key()] == item.value());
  CHECK(config["eos_token_id"] == 256);

  CHECK_THAT(test::phasor_mistake({"export", folder / "ours", "--out", folder / "hf"}),
             ContainsSubstring("already exists"));
  CHECK_THAT(test::phasor_mistake({"export", folder / "hf", "--out", folder / "new"}),
             ContainsSubstring("phasor import"));
}

TEST_CASE("import takes shards, prefixes, half precision, masks and a tied head", "[exchange]") {
  const test::Folder folder;
  const PretrainedModel model;
  model.save(folder);
  fs::remove(folder / "hf/model.safetensors");
  const at::Tensor embedding = model.weights.at("wte.weight").to(at::kHalf);
  std::map<std::string, NamedTensors> shards{
      {"a.safetensors", {{"lm_head.weight", embedding}, {"h.0.attn.bias", at::ones({4, 4})}}}};
  for (const auto& [name, weight] : model.weights) {
    if (name != "wte.weight") shards["b.safetensors"]["transformer." + name] = weight.to(at::kHalf);
  }
  Json index;
  for (const auto& [file, tensors] : shards) {
    write_safetensors(folder / "hf" / file, tensors);
    for (const auto& [name, tensor] : tensors) index["weight_map"][name] = file;
  }
  write_json(folder / "hf/model.safetensors.index.json", index);
  write_checkpoint(folder / "ours", import_gpt2(folder / "hf"));
  const NamedTensors ours = read_safetensors(folder / "ours/model.safetensors");
  CHECK(ours.size() == model.weights.size());
  CHECK(ours.at("embedding.weight").equal(embedding.to(at::kFloat)));

  fs::remove(folder / "hf/b.safetensors");
  CHECK_THROWS_WITH(import_gpt2(folder / "hf"), ContainsSubstring("b.safetensors: cannot open"));
}

TEST_CASE("import refuses a config that we would compute differently", "[exchange]") {
  const std::vector<std::tuple<const char*, Json, const char*>> changes{
      {"model_type", "llama", "found \"llama\""},
      {"activation_function", "relu", "activation_function is \"relu\""},
      {"layer_norm_epsilon", 1e-6, "layer_norm_epsilon"},
      {"n_inner", 16, "n_inner is 16"},
      {"scale_attn_weights", false, "scale_attn_weights"},
      {"scale_attn_by_inverse_layer_idx", true, "scale_attn_by_inverse_layer_idx"},
      {"tie_word_embeddings", false, "tie_word_embeddings"},
      {"n_head", 3, "does not divide"},
      {"n_head", "2", "expected an integer"},
      {"n_layer", 1'000'000'000, "from 1 to 512"},
      {"n_layer", 2, "lack h.1.ln_1.weight"},
      {"n_positions", 32, "wpe.weight has shape [16, 8]"},
      {"vocab_size", 100, "has 257 tokens"}};
  const test::Folder folder;
  for (const auto& [key, value, message] : changes) {
    PretrainedModel model;
    model.config[key] = value;
    CHECK_THROWS_WITH(import_gpt2(model.save(folder)), ContainsSubstring(message));
  }
}

TEST_CASE("import refuses weights that are not those of a plain GPT-2", "[exchange]") {
  const std::vector<std::tuple<const char*, at::Tensor, const char*>> changes{
      {"lm_head.weight", at::zeros({260, 8}), "ties them"},
      {"h.1.ln_1.bias", at::zeros({8}), "does not call for"},
      {"transformer.ln_f.bias", at::zeros({8}), "stored twice"},
      {"ln_f.bias", at::zeros({8}, at::kChar), "is I8"},
      {"ln_f.bias", at::full({8}, NAN), "not finite"}};
  const test::Folder folder;
  for (const auto& [name, tensor, message] : changes) {
    PretrainedModel model;
    model.weights[name] = tensor;
    CHECK_THROWS_WITH(write_checkpoint(folder / "ours", import_gpt2(model.save(folder))),
                      ContainsSubstring(message));
  }
  CHECK_THAT(test::phasor_mistake({"import", folder / "hf", "--out", folder / "ours"}, 2),
             ContainsSubstring("not finite"));
  CHECK_FALSE(fs::exists(folder / "ours"));
}

TEST_CASE("export serves an encoding only where transformers is exact", "[exchange]") {
  const test::Folder folder;
  Checkpoint model = import_gpt2(PretrainedModel().save(folder));
  model.groups["model"].erase("encoding.learned.table");
  std::string& config = model.files["config.toml"];
  config.erase(config.find("name = "));
  const auto export_it = [&] {
    write_checkpoint(folder / "ours", model);
    const RunConfig config(stored_settings(model, "ours"), "ours");
    config.own->export_model(config, {folder / "ours", folder / "back"});
  };
  SECTION("none is a table of zeros") {
    config += "name = 'none'";
    export_it();
    const NamedTensors back = read_safetensors(folder / "back/model.safetensors");
    CHECK(back.at("transformer.wpe.weight").equal(at::zeros({16, 8})));
  }
  SECTION("rope is refused") {
    config += "name = 'rope'";
    CHECK_THROWS_WITH(export_it(),
                      ContainsSubstring("\"rope\"") && ContainsSubstring("--format transformers"));
    CHECK_FALSE(fs::exists(folder / "back"));
  }
}

}  // namespace
}  // namespace phasor
