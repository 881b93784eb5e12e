#pragma once

#include "models/language/options.h"
#include "models/llama/foreign_rope.h"
#include "platform/core/named_tensors.h"

/// Llama, Qwen2 and Qwen3 as transformers stores them.
namespace phasor {

/// What LlamaForCausalLM puts before each name but that of the output, and LlamaModel does not.
inline constexpr const char* kLlamaForeignPrefix = "model.";
inline constexpr const char* kLlamaForeignEmbedding = "embed_tokens.weight";
inline constexpr const char* kLlamaForeignOutput = "lm_head.weight";

/// A model with all its sizes given, and none left at 0.
struct ForeignLlama {
  LanguageOptions model;
  ForeignRope rope;
};

bool is_llama_foreign_type(const Json& model_type);

/// Reads a config.json, and refuses any variant that we would compute differently.
ForeignLlama parse_llama_foreign_config(const Json& json, const fs::path& origin);

/// The config.json, without its tokens. Refuses options in `config` that none of the three
/// architectures has together.
Json llama_foreign_config(const ForeignLlama& llama, const Config& config);

/// All of their tensors, without the prefix. Several may be rows of one of ours, in this order;
/// each has its own shape.
std::vector<ForeignWeight> llama_foreign_weights(const LanguageOptions& model);

/// Whether the rows of their tensor are channels of queries or keys.
bool is_llama_foreign_turned(const std::string& name);

}  // namespace phasor
