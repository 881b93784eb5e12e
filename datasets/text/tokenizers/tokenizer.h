#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace phasor {

/// Llama 3 starts a text with this token, where others have their `end_of_text`.
inline constexpr std::string_view kBeginOfText = "<|begin_of_text|>";

/// What stands before a text. SentencePiece puts a space before a text at some of these places.
enum class TextPlace : uint8_t { Start, AfterToken, AfterText };

/// Turns text into token ids and back. Several threads may use one at once.
class Tokenizer {
 public:
  virtual ~Tokenizer() = default;
  /// Adds no special token, and treats a special token's name as ordinary text.
  std::vector<int32_t> encode(std::string_view text) const {
    return encode_at(TextPlace::Start, text);
  }
  /// The same for text that follows a special token, or goes on from text encoded before.
  virtual std::vector<int32_t> encode_at(TextPlace place, std::string_view text) const = 0;
  /// Each token's raw bytes, which may end inside a character, and which include a space that
  /// `encode` added. An id that names no token gives nothing.
  virtual std::string decode(std::span<const int32_t> ids) const = 0;
  virtual int64_t vocabulary_size() const = 0;
  /// The token that stands before each document.
  virtual int32_t end_of_text() const = 0;
  /// Whether a model that generates this token has finished: `end_of_text`, `</s>` and the like.
  virtual bool ends_text(int32_t id) const = 0;
  /// A special or added token.
  virtual std::optional<int32_t> token_named(std::string_view name) const = 0;
};

/// The self-contained JSON text that defines a tokenizer. `source` is `bytes`, a tokenizer.json,
/// SentencePiece's tokenizer.model, a folder that holds either, or `hf:OWNER/NAME`.
std::string read_tokenizer_definition(std::string_view source);

/// A definition that is not supported is a UserError that starts with `origin`.
std::unique_ptr<Tokenizer> make_tokenizer(const std::string& definition, std::string_view origin);

/// Where a checkpoint keeps its tokenizer's definition.
inline constexpr const char* kTokenizerFile = "tokenizer.json";

/// Two definitions may differ in layout, or in what does not bear on ids, and still be one
/// tokenizer.
inline bool same_tokenizer(const std::string& first, const std::string& second,
                           int64_t vocabulary) {
  if (first == second) return true;
  const auto one = make_tokenizer(first, "the checkpoint's tokenizer");
  const auto other = make_tokenizer(second, "this run's tokenizer");
  for (int32_t id = 0; id < vocabulary; ++id) {
    if (one->decode({&id, 1}) != other->decode({&id, 1})) return false;
  }
  return true;
}

}  // namespace phasor
