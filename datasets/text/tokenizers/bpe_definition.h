#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "datasets/text/tokenizers/merges.h"
#include "datasets/text/tokenizers/text_steps.h"
#include "datasets/text/tokenizers/tokenizer.h"
#include "platform/core/json.h"

namespace phasor {

/// Byte-level BPE spells each byte as a visible character: itself if it is one in Latin-1, and
/// otherwise the next free one from U+0100 on.
inline constexpr std::array<int32_t, 256> kByteCharacters = [] {
  std::array<int32_t, 256> codes{};
  int32_t next_free = 0x100;
  for (int32_t byte = 0; byte < 0x100; ++byte) {
    const bool visible = (byte > 0x20 && byte < 0x7F) || (byte > 0xA0 && byte != 0xAD);
    codes.at(byte) = visible ? byte : next_free++;
  }
  return codes;
}();

/// Tokens that are found in the text before it is cut into words.
struct AddedTokens {
  std::optional<Regex> pattern;  ///< None when only special tokens would match.
  std::map<std::string, int32_t, std::less<>> ordinary;
};

/// A BPE tokenizer: byte-level, or SentencePiece's.
struct BpeDefinition {
  AddedTokens added_raw;
  AddedTokens added_normalized;
  TextSteps steps;
  /// SentencePiece's merges start from characters, and from bytes only for those that it lacks.
  bool byte_fallback = false;
  std::unordered_map<int32_t, int32_t> character_ids;
  /// Whether one of its merges joins a word to the space after it.
  bool merges_words = false;
  /// Words that are a token as they stand, whatever the merges would give (`ignore_merges`).
  std::map<std::string, int32_t, std::less<>> whole_words;
  /// Negative for a byte that the vocabulary lacks. Hugging Face drops such bytes, and so do we.
  std::array<int32_t, 256> byte_ids{};
  std::vector<Merge> merges;

  std::vector<std::string> token_bytes;               ///< By id.
  std::map<std::string, int32_t, std::less<>> named;  ///< The added tokens, special or not.
  int32_t end_of_text = 0;
  std::vector<int32_t> ends;  ///< The tokens that end a text.
};

/// Reads Hugging Face's tokenizer.json. What it cannot reproduce is a UserError that names it.
BpeDefinition parse_bpe_definition(const Json& json, std::string_view origin);

/// Gives the ids of Hugging Face's `encode(text, add_special_tokens=False)` with
/// `encode_special_tokens` set. Invalid UTF-8 is a UserError.
std::unique_ptr<Tokenizer> make_bpe_tokenizer(BpeDefinition definition);

/// The tokenizer.json that gives the ids of SentencePiece's tokenizer.model at `path`, as changed
/// by transformers' tokenizer_config.json, which may be null. Anything but BPE with byte fallback
/// on unchanged text is a UserError that names it.
Json convert_sentencepiece_model(const fs::path& path, const Json& config);

}  // namespace phasor
