#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "platform/core/json.h"
#include "platform/core/named_tensors.h"

/// Converts GPT-2 from and to Hugging Face transformers.
namespace phasor {

/// What GPT2LMHeadModel puts before each name, and GPT2Model does not.
inline constexpr const char* kGpt2HfPrefix = "transformer.";
/// The output projection, if the file has one. Phasor ties it to the embedding.
inline constexpr const char* kGpt2HfOutput = "lm_head.weight";
inline constexpr const char* kGpt2Embedding = "embedding.weight";
inline constexpr const char* kGpt2PositionTable = "encoding.learned.table";

struct Gpt2Sizes {
  int64_t vocabulary = 0;
  int64_t positions = 0;
  int64_t layers = 0;
  int64_t heads = 0;
  int64_t width = 0;
};

/// Every parameter of a GPT-2 with the `learned` encoding.
std::vector<WeightMapping> gpt2_weight_mappings(const Gpt2Sizes& sizes);

/// Whether a stored tensor is one of the attention masks that older files hold.
bool is_gpt2_mask_buffer(const std::string& name);

/// Reads a config.json, and refuses any variant that we would compute differently.
Gpt2Sizes parse_gpt2_config(const Json& config, const fs::path& origin);

/// The config.json of such a model.
Json gpt2_hf_config(const Gpt2Sizes& sizes, double dropout, int64_t end_of_text);

}  // namespace phasor
