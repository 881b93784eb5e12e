#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace phasor {

/// Turns text into token ids and back. Several threads may use one at once.
class Tokenizer {
 public:
  virtual ~Tokenizer() = default;
  /// Adds no special token, and treats a special token's name as ordinary text.
  virtual std::vector<int32_t> encode(std::string_view text) const = 0;
  /// Raw bytes, which may end inside a character. An id that names no token gives nothing.
  virtual std::string decode(std::span<const int32_t> ids) const = 0;
  virtual int64_t vocabulary_size() const = 0;
  /// The token that stands before each document.
  virtual int32_t end_of_text() const = 0;
};

/// The self-contained JSON text that defines a tokenizer. `source` is `bytes`, a tokenizer.json,
/// a folder that holds one, or `hf:OWNER/NAME`.
std::string read_tokenizer_definition(std::string_view source);

/// A definition that is not supported is a UserError that starts with `origin`.
std::unique_ptr<Tokenizer> make_tokenizer(const std::string& definition, std::string_view origin);

}  // namespace phasor
