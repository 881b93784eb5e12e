#include "models/convert/language/llama.h"

#include "platform/core/text.h"

namespace phasor {
namespace {

constexpr int64_t kMaxLlamaContext = int64_t{1} << 30;

void read_llama_sizes(const PretrainedConfig& config, const Json& type, LanguageOptions& model) {
  const bool is_llama = type == "llama";
  model.vocabulary = config.size("vocab_size", 1 << 24);
  model.layers = config.size("num_hidden_layers", 512);
  model.heads = config.size("num_attention_heads", 1024);
  model.width = config.size("hidden_size", 65536);
  model.mlp_width = config.size("intermediate_size", 1 << 20);
  model.key_heads = config.size("num_key_value_heads", 1024, model.heads);
  model.head_dim = config.size("head_dim", 4096, type == "qwen3" ? 128 : model.width / model.heads);
  model.context = config.size("max_position_embeddings", kMaxLlamaContext, is_llama ? 2048 : 32768);
  if (model.heads % model.key_heads != 0)
    config.refuse("num_key_value_heads", fmt::format("expected a divisor of {}", model.heads));
  if (model.head_dim % 2 != 0) config.refuse("head_dim", "expected heads of an even size");
}

std::string llama_biases(const PretrainedConfig& config, const Json& type) {
  if (type == "qwen2") return "qkv";
  const bool in_mlp = type == "llama" && config.flag("mlp_bias");
  if (config.flag("attention_bias")) return in_mlp ? "all" : "attention";
  if (in_mlp) config.refuse("mlp_bias", "Phasor computes that only with attention_bias");
  return "none";
}

void require_full_attention(const PretrainedConfig& config, int64_t layers) {
  if (config.has("layer_types")) {
    if (config.value("layer_types") != Json(std::vector<std::string>(layers, "full_attention")))
      config.refuse("layer_types", "Phasor computes only full_attention, in every layer");
  } else if (config.value("max_window_layers", 28) < layers) {
    config.require("use_sliding_window", false);
  }
}

}  // namespace

bool is_llama_model_type(const Json& model_type) {
  return model_type == "llama" || model_type == "qwen2" || model_type == "qwen3";
}

LlamaConfig parse_llama_config(const Json& json, const fs::path& origin) {
  const PretrainedConfig config(json, origin);
  const Json type = config.value("model_type");
  if (!is_llama_model_type(type)) config.refuse("model_type", "expected llama, qwen2 or qwen3");
  config.require_plain();
  if (config.value("hidden_act") != "swish") config.require("hidden_act", "silu");
  config.require("is_causal", true);

  LanguageOptions model;
  model.family = LanguageFamily::Llama;
  read_llama_sizes(config, type, model);
  if (type != "llama") require_full_attention(config, model.layers);
  model.norm_epsilon = config.number("rms_norm_eps", 1e-6);
  model.biases = llama_biases(config, type);
  model.query_key_norm = type == "qwen3";
  model.tied = config.flag("tie_word_embeddings");
  return {model, parse_rope_config(config, model.context)};
}

Json llama_hf_config(const LlamaConfig& llama, const Config& config) {
  const LanguageOptions& model = llama.model;
  if (model.query_key_norm && model.biases != "none" && model.biases != "attention") {
    config.refuse("model.biases",
                  "cannot be exported with model.query_key_norm: transformers' Qwen3 has \"none\" "
                  "or \"attention\"");
  }
  const bool is_llama = !model.query_key_norm && model.biases != "qkv";
  if (is_llama && model.width % model.heads != 0)
    config.refuse("model.heads", "cannot be exported: in transformers' Llama it divides the width");
  const std::string name = is_llama ? "Llama" : model.query_key_norm ? "Qwen3" : "Qwen2";
  Json json{{"model_type", to_lower(name)},
            {"architectures", Json::array({name + "ForCausalLM"})},
            {"vocab_size", model.vocabulary},
            {"num_hidden_layers", model.layers},
            {"num_attention_heads", model.heads},
            {"num_key_value_heads", model.key_heads},
            {"head_dim", model.head_dim},
            {"hidden_size", model.width},
            {"intermediate_size", model.mlp_width},
            {"max_position_embeddings", model.context},
            {"hidden_act", "silu"},
            {"rms_norm_eps", model.norm_epsilon},
            {"tie_word_embeddings", model.tied}};
  if (model.biases != "qkv") json["attention_bias"] = model.biases != "none";
  if (is_llama) json["mlp_bias"] = model.biases == "all";
  json.update(rope_config_settings(llama.rope, model.head_dim));
  return json;
}

std::vector<WeightMapping> llama_weight_mappings(const LanguageOptions& model) {
  const int64_t width = model.width;
  const int64_t queries = model.heads * model.head_dim;
  const int64_t keys = model.key_heads * model.head_dim;
  const BlockOptions block = model.block();
  std::vector<WeightMapping> map{{"embedding.weight", kLlamaHfEmbedding, {model.vocabulary, width}},
                                 {"norm.weight", "norm.weight", {width}}};
  if (!model.tied) map.push_back({"head.weight", kLlamaHfOutput, {model.vocabulary, width}});
  for (int64_t layer = 0; layer < model.layers; ++layer) {
    const auto add = [&](const char* name, const char* hf_name, const std::vector<int64_t>& shape,
                         bool bias = false) {
      const std::string full_name = fmt::format("blocks.{}.{}", layer, name);
      const std::string full_hf_name = fmt::format("layers.{}.{}", layer, hf_name);
      map.push_back({full_name + ".weight", full_hf_name + ".weight", shape});
      if (bias) map.push_back({full_name + ".bias", full_hf_name + ".bias", {shape.front()}});
    };
    add("attention_norm", "input_layernorm", {width});
    add("attention.qkv", "self_attn.q_proj", {queries, width}, block.attention.qkv.bias);
    add("attention.qkv", "self_attn.k_proj", {keys, width}, block.attention.qkv.bias);
    add("attention.qkv", "self_attn.v_proj", {keys, width}, block.attention.qkv.bias);
    add("attention.output", "self_attn.o_proj", {width, queries}, block.attention.output.bias);
    if (model.query_key_norm) {
      add("attention.query_norm", "self_attn.q_norm", {model.head_dim});
      add("attention.key_norm", "self_attn.k_norm", {model.head_dim});
    }
    add("mlp_norm", "post_attention_layernorm", {width});
    add("mlp.up", "mlp.gate_proj", {model.mlp_width, width}, block.mlp.up.bias);
    add("mlp.up", "mlp.up_proj", {model.mlp_width, width}, block.mlp.up.bias);
    add("mlp.down", "mlp.down_proj", {width, model.mlp_width}, block.mlp.down.bias);
  }
  return map;
}

bool is_llama_rotary_weight(const std::string& name) {
  return name.find(".self_attn.q_") != std::string::npos ||
         name.find(".self_attn.k_") != std::string::npos;
}

}  // namespace phasor
