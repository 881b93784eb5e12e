#include "models/convert/language/gpt2.h"

#include <algorithm>

#include "models/convert/pretrained_config.h"
#include "platform/core/error.h"

namespace phasor {
namespace {

constexpr int64_t kMlpRatio = 4;
constexpr double kNormEpsilon = 1e-5;

// The values of each setting under which transformers computes what we do. The first is
// transformers' default, and what we export.
Json fixed_settings(int64_t width) {
  return {{"activation_function",
           Json::array({"gelu_new", "gelu_pytorch_tanh", "gelu_fast", "gelu_python_tanh"})},
          {"layer_norm_epsilon", Json::array({kNormEpsilon})},
          {"n_inner", Json::array({nullptr, kMlpRatio * width})},
          {"scale_attn_weights", Json::array({true})},
          {"scale_attn_by_inverse_layer_idx", Json::array({false})},
          {"add_cross_attention", Json::array({false})},
          {"tie_word_embeddings", Json::array({true})}};
}

}  // namespace

std::vector<WeightMapping> gpt2_weight_mappings(const Gpt2Sizes& sizes) {
  const int64_t width = sizes.width;
  std::vector<WeightMapping> map{{kGpt2Embedding, "wte.weight", {sizes.vocabulary, width}},
                                 {kGpt2PositionTable, "wpe.weight", {sizes.positions, width}}};
  // Hugging Face's projections are Conv1D modules, which hold [in, out].
  const auto add = [&](const std::string& name, const std::string& hf_name,
                       const std::vector<int64_t>& shape) {
    map.push_back({name + ".weight", hf_name + ".weight", shape, shape.size() == 2});
    map.push_back({name + ".bias", hf_name + ".bias", {shape.front()}});
  };
  for (int64_t layer = 0; layer < sizes.layers; ++layer) {
    const std::string name = fmt::format("blocks.{}.", layer);
    const std::string hf_name = fmt::format("h.{}.", layer);
    add(name + "attention_norm", hf_name + "ln_1", {width});
    add(name + "attention.qkv", hf_name + "attn.c_attn", {3 * width, width});
    add(name + "attention.output", hf_name + "attn.c_proj", {width, width});
    add(name + "mlp_norm", hf_name + "ln_2", {width});
    add(name + "mlp.up", hf_name + "mlp.c_fc", {kMlpRatio * width, width});
    add(name + "mlp.down", hf_name + "mlp.c_proj", {width, kMlpRatio * width});
  }
  add("norm", "ln_f", {width});
  return map;
}

bool is_gpt2_mask_buffer(const std::string& name) {
  return name.ends_with(".attn.bias") || name.ends_with(".attn.masked_bias");
}

Gpt2Sizes parse_gpt2_config(const Json& config, const fs::path& origin) {
  if (!config.contains("model_type") || config["model_type"] != "gpt2") {
    fail(R"({}: expected "model_type": "gpt2", found {:.40})", origin,
         config.contains("model_type") ? dump_json(config["model_type"]) : "none");
  }
  const PretrainedConfig hf_config(config, origin);
  // transformers takes each size under a second name too, and then lets that one win.
  const auto size = [&](const char* name, const char* alias, int64_t default_value, int64_t most) {
    return hf_config.size(hf_config.has(alias) ? alias : name, most, default_value);
  };
  const Gpt2Sizes sizes{.vocabulary = size("vocab_size", "vocab_size", 50257, 1 << 24),
                        .positions = size("n_positions", "max_position_embeddings", 1024, 1 << 20),
                        .layers = size("n_layer", "num_hidden_layers", 12, 512),
                        .heads = size("n_head", "num_attention_heads", 12, 1024),
                        .width = size("n_embd", "hidden_size", 768, 65536)};
  if (sizes.width % sizes.heads != 0) {
    fail("{}: n_head = {} does not divide n_embd = {}", origin, sizes.heads, sizes.width);
  }
  const Json fixed = fixed_settings(sizes.width);
  for (const auto& setting : fixed.items()) {
    const Json& allowed = setting.value();
    const Json found = config.value(setting.key(), allowed.front());
    if (std::ranges::count(allowed.get_ref<const Json::array_t&>(), found) == 0) {
      fail("{}: {} is {:.40}, but Phasor's GPT-2 computes only {}", origin, setting.key(),
           dump_json(found), dump_json(allowed.size() == 1 ? allowed.front() : allowed));
    }
  }
  hf_config.require_plain();
  return sizes;
}

Json gpt2_hf_config(const Gpt2Sizes& sizes, double dropout, int64_t end_of_text) {
  Json config{{"model_type", "gpt2"},           {"architectures", Json::array({"GPT2LMHeadModel"})},
              {"vocab_size", sizes.vocabulary}, {"n_positions", sizes.positions},
              {"n_layer", sizes.layers},        {"n_head", sizes.heads},
              {"n_embd", sizes.width},          {"embd_pdrop", dropout},
              {"resid_pdrop", dropout},         {"attn_pdrop", 0.0},
              {"bos_token_id", end_of_text},    {"eos_token_id", end_of_text}};
  const Json fixed = fixed_settings(sizes.width);
  for (const auto& setting : fixed.items()) config[setting.key()] = setting.value().front();
  return config;
}

}  // namespace phasor
