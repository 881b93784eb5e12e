#pragma once

#include <array>
#include <cstdint>
#include <string_view>

/// How GPT-2 cuts text into words, and a short cut through it for ASCII.
namespace phasor::gpt2_words {

inline constexpr std::string_view kPattern =
    R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";

enum class Kind : uint8_t { NotAscii, Letter, Digit, Space, Other };

inline constexpr std::array<Kind, 256> kKinds = [] {
  std::array<Kind, 256> kinds{};
  for (int c = 0; c < 0x80; ++c) {
    kinds[c] = Kind::Other;
    if ((c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z')) kinds[c] = Kind::Letter;
    if (c >= '0' && c <= '9') kinds[c] = Kind::Digit;
    if (c == ' ' || (c >= '\t' && c <= '\r')) kinds[c] = Kind::Space;
  }
  return kinds;
}();

/// The length of `kPattern`'s match at the start of `text`, or 0 if that depends on a character
/// beyond ASCII.
inline size_t ascii_match(std::string_view text) {
  const auto kind_at = [&](size_t at) { return kKinds[static_cast<uint8_t>(text[at])]; };
  if (text[0] == '\'') {
    for (const std::string_view suffix : {"'s", "'t", "'re", "'ve", "'m", "'ll", "'d"}) {
      if (text.starts_with(suffix)) return suffix.size();
    }
  }
  size_t end = text[0] == ' ' && text.size() > 1 ? 1 : 0;
  const Kind kind = kind_at(end);
  if (kind == Kind::NotAscii) return 0;
  ++end;
  while (end < text.size() && kind_at(end) == kind) ++end;
  if (end == text.size()) return end;
  if (kind_at(end) == Kind::NotAscii) return 0;
  // The last of several spaces goes with the next word.
  return kind == Kind::Space && end > 1 ? end - 1 : end;
}

}  // namespace phasor::gpt2_words
