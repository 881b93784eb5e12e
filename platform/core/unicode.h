#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

/// Text inside Phasor is UTF-8.
namespace phasor {

enum class BadBytes { Refuse, Replace };

struct TextEncoding {
  std::string_view name = "UTF-8";
  int32_t mark_bytes = 0;
};

/// UTF-8, unless `head` starts with the byte order mark of UTF-16 or UTF-32.
TextEncoding encoding_of(std::string_view head);

/// Turns the bytes of a file into text, block after block. A byte order mark is dropped, and line
/// ends stay as they are.
class TextDecoder {
 public:
  explicit TextDecoder(std::filesystem::path origin, BadBytes bad_bytes = BadBytes::Refuse);
  ~TextDecoder();

  /// Appends to `text`. The first block must hold all of the mark. Bytes that are refused are a
  /// UserError that gives their line and their offset.
  void decode(std::string_view bytes, bool is_last, std::string& text);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// The text in all the bytes of the file at `origin`.
std::string decode_text(std::string_view bytes, const std::filesystem::path& origin,
                        BadBytes bad_bytes = BadBytes::Refuse);

struct Character {
  int32_t code;  ///< Negative where the bytes are not UTF-8.
  std::string_view bytes;
};

/// Removes the first character of a text that is not empty.
Character take_character(std::string_view& text);

/// The offset of the first byte that is not valid UTF-8, or npos.
size_t find_invalid_utf8(std::string_view text);

/// Invalid UTF-8 is a UserError that starts with `origin` and gives the line and the byte.
void require_utf8(std::string_view text, std::string_view origin);

/// With U+FFFD in the place of invalid bytes.
std::string as_valid_utf8(std::string_view text);

/// The UTF-8 of one code point.
std::string character_text(int32_t code);

}  // namespace phasor
