#include <unicode/utf16.h>

#include <charconv>
#include <cstdint>
#include <memory>

#include "platform/core/json.h"

namespace phasor {
namespace {

constexpr size_t kEscapeBytes = 6;

/// The UTF-16 unit of the \uXXXX at the front, or 0.
uint32_t escaped_unit(std::string_view text) {
  uint32_t unit = 0;
  if (text.size() >= kEscapeBytes && text.starts_with("\\u"))
    std::from_chars(&text[2], std::to_address(text.begin() + kEscapeBytes), unit, 16);
  return unit;
}

/// The number of bytes to consume, and their replacement, if any.
struct JsonStep {
  size_t bytes = 1;
  std::string_view standard;
};

JsonStep step_over_escape(std::string_view text) {
  const uint32_t unit = escaped_unit(text);
  if (!U16_IS_SURROGATE(unit)) return {2};
  if (U16_IS_LEAD(unit) && U16_IS_TRAIL(escaped_unit(text.substr(kEscapeBytes))))
    return {2 * kEscapeBytes};
  return {kEscapeBytes, "\\ufffd"};
}

JsonStep step_over_word(std::string_view text) {
  for (const std::string_view word : {"NaN", "Infinity", "-Infinity"}) {
    if (text.starts_with(word)) return {word.size(), "null"};
  }
  return {};
}

}  // namespace

std::optional<std::string> as_standard_json(std::string_view text) {
  std::string standard;
  size_t copied = 0;
  bool in_string = false;
  for (size_t at = 0; at < text.size();) {
    const char c = text[at];
    JsonStep step;
    if (c == '"') {
      in_string = !in_string;
    } else if (in_string) {
      if (c == '\\') step = step_over_escape(text.substr(at));
    } else if (c == 'N' || c == 'I' || c == '-') {
      step = step_over_word(text.substr(at));
    }
    if (!step.standard.empty()) {
      standard.append(text.substr(copied, at - copied)).append(step.standard);
      copied = at + step.bytes;
    }
    at += step.bytes;
  }
  if (copied == 0) return std::nullopt;
  standard += text.substr(copied);
  return standard;
}

}  // namespace phasor
