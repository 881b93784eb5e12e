#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "datasets/tokenizers/merges.h"
#include "datasets/tokenizers/regex.h"
#include "platform/core/json.h"

namespace phasor {

/// Cuts text into a pattern's matches and the gaps between them.
struct Splitter {
  Regex pattern;
  bool drops_gaps = false;
};

/// Tokens that are found in the text before it is cut into words.
struct AddedTokens {
  std::optional<Regex> pattern;  ///< None when only special tokens would match.
  std::map<std::string, int32_t, std::less<>> ordinary;
};

/// A byte-level BPE tokenizer, with its steps in the order in which they apply.
struct BpeDefinition {
  AddedTokens added_raw;
  bool nfc = false;
  AddedTokens added_normalized;
  std::vector<Splitter> splitters;
  bool prefix_space = false;
  std::optional<Regex> gpt2_words;
  /// Words that are a token as they stand, whatever the merges would give (`ignore_merges`).
  std::map<std::string, int32_t, std::less<>> whole_words;
  /// Negative for a byte that the vocabulary lacks. Hugging Face drops such bytes, and so do we.
  std::array<int32_t, 256> byte_ids{};
  std::vector<Merge> merges;

  std::vector<std::string> token_bytes;  ///< By id.
  int32_t end_of_text = 0;
};

/// Reads Hugging Face's tokenizer.json. What it cannot reproduce is a UserError that names it.
BpeDefinition parse_bpe_definition(const Json& json, std::string_view origin);

}  // namespace phasor
