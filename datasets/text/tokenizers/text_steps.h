#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "datasets/text/tokenizers/regex.h"
#include "platform/core/json.h"

/// What a tokenizer.json does to a text before merging: its normalizer and its pre-tokenizer.
namespace phasor {

/// How SentencePiece spells a space. Phasor turns it into a space, rather than the reverse.
inline constexpr std::string_view kSpaceMark = "\u2581";

/// Cuts text into a pattern's matches and the gaps between them.
struct Splitter {
  Regex pattern;
  bool drops_gaps = false;
};

/// In the order in which they apply.
struct TextSteps {
  /// Which runs of text between added tokens get a space in front, unless they start with one.
  enum class Prefix : uint8_t { None, First, All };

  bool nfc = false;
  /// The normalizer's Prepend, which adds a space even before another.
  bool prepends = false;
  bool replaces_marks = false;
  std::vector<Splitter> splitters;
  Prefix prefix = Prefix::None;
  std::optional<Regex> gpt2_words;
  /// Metaspace's `split`.
  bool cuts_at_every_space = false;

  bool normalizes() const { return nfc || prepends || replaces_marks; }
  /// Text that `goes_on` from earlier text has had its space.
  std::string normalized(std::string_view text, bool goes_on = false) const;
};

/// With `byte_fallback` the steps must be SentencePiece's, and otherwise end in ByteLevel.
TextSteps parse_text_steps(const Json& tokenizer, bool byte_fallback, std::string_view origin);

std::string marks_as_spaces(std::string_view text);

}  // namespace phasor
