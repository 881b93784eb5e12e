#pragma once

#include "models/convert/language/rope_config.h"
#include "models/language/options.h"
#include "platform/core/named_tensors.h"

/// Converts Llama, Qwen2 and Qwen3 from and to Hugging Face transformers.
namespace phasor {

/// What LlamaForCausalLM puts before each name but that of the output, and LlamaModel does not.
inline constexpr const char* kLlamaHfPrefix = "model.";
inline constexpr const char* kLlamaHfEmbedding = "embed_tokens.weight";
inline constexpr const char* kLlamaHfOutput = "lm_head.weight";

/// A model with all its sizes given, and none left at 0.
struct LlamaConfig {
  LanguageOptions model;
  RopeConfig rope;
};

bool is_llama_model_type(const Json& model_type);

/// Reads a config.json, and refuses any variant that we would compute differently.
LlamaConfig parse_llama_config(const Json& json, const fs::path& origin);

/// The config.json, without token ids. Refuses a combination of options in `config` that none of
/// the three architectures has.
Json llama_hf_config(const LlamaConfig& llama, const Config& config);

/// All Hugging Face tensors, without the prefix. Several may map to one fused Phasor tensor, whose
/// rows they fill in this order; each has its own shape.
std::vector<WeightMapping> llama_weight_mappings(const LanguageOptions& model);

/// Whether the rows of this Hugging Face tensor are channels of queries or keys.
bool is_llama_rotary_weight(const std::string& name);

}  // namespace phasor
