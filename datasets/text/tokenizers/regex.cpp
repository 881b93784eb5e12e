#include "datasets/text/tokenizers/regex.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <array>
#include <cctype>

#include "datasets/io/bytes.h"
#include "platform/core/error.h"

namespace phasor {
namespace {

std::string error_text(int code) {
  std::array<PCRE2_UCHAR, 256> text{};
  const int length = pcre2_get_error_message(code, text.data(), text.size());
  return {text.begin(), text.begin() + std::max(length, 0)};
}

std::string translate(std::string_view pattern, std::string_view origin) {
  std::string out;
  bool in_class = false;
  const auto refuse = [&](std::string_view what) {
    fail("{}: {} in a Split pattern is not supported", origin, what);
  };
  while (!pattern.empty()) {
    std::string_view item = pattern.substr(0, pattern[0] == '\\' ? 2 : 1);
    if ((item == R"(\p)" || item == R"(\P)" || item == R"(\x)") && pattern.substr(2, 1) == "{") {
      item = pattern.substr(0, std::min(pattern.find('}'), pattern.size()) + 1);
    }
    if (item.size() == 2 && std::string_view("wWbBhHvV").find(item[1]) != std::string_view::npos) {
      refuse(item);
    }
    if (in_class && (item == "[" || pattern.starts_with("&&"))) refuse("a class within a class");
    if (!in_class && pattern.starts_with("}+")) refuse("+ after {m,n}");
    if (item == "[" || item == "]") in_class = item == "[";
    // PCRE2's own \s also takes U+180E.
    out += item == R"(\s)" ? R"(\p{White_Space})" : item == R"(\S)" ? R"(\P{White_Space})" : item;
    pattern.remove_prefix(item.size());
  }
  return out;
}

pcre2_match_data* match_data() {
  thread_local const std::unique_ptr<pcre2_match_data, void (*)(pcre2_match_data*)> data(
      pcre2_match_data_create(1, nullptr), pcre2_match_data_free);
  return data.get();
}

}  // namespace

Regex::Regex(std::string_view pattern, std::string_view origin) {
  const std::string translated = translate(pattern, origin);
  int error = 0;
  PCRE2_SIZE offset = 0;
  code_.reset(pcre2_compile(unsigned_data(translated), translated.size(),
                            PCRE2_UTF | PCRE2_UCP | PCRE2_MULTILINE | PCRE2_NEVER_BACKSLASH_C,
                            &error, &offset, nullptr),
              pcre2_code_free);
  if (!code_) fail("{}: cannot use the pattern {:.200}: {}", origin, pattern, error_text(error));
  uint32_t matches_empty = 0;
  pcre2_pattern_info(code_.get(), PCRE2_INFO_MATCHEMPTY, &matches_empty);
  if (matches_empty != 0) {
    fail("{}: the pattern {:.200} can match empty text, which is not supported", origin, pattern);
  }
  // Where this fails, matching falls back to the interpreter.
  pcre2_jit_compile(code_.get(), PCRE2_JIT_COMPLETE);
}

Regex::Match Regex::find(std::string_view text, size_t from) const {
  pcre2_match_data* data = match_data();
  const auto match = [&](uint32_t options) {
    return pcre2_match(code_.get(), unsigned_data(text), text.size(), from,
                       PCRE2_NO_UTF_CHECK | options, data, nullptr);
  };
  int result = match(0);
  if (result == PCRE2_ERROR_JIT_STACKLIMIT) result = match(PCRE2_NO_JIT);
  if (result == PCRE2_ERROR_NOMATCH) return {text.size(), text.size()};
  if (result < 0) fail("the tokenizer's pattern gave up on a text: {}", error_text(result));
  const PCRE2_SIZE* bounds = pcre2_get_ovector_pointer(data);
  return {bounds[0], bounds[1]};
}

std::string Regex::escape(std::string_view text) {
  std::string pattern;
  for (const char c : text) {
    const auto byte = static_cast<uint8_t>(c);
    if (byte < 0x80 && std::isalnum(byte) == 0) pattern += '\\';
    pattern += c;
  }
  return pattern;
}

}  // namespace phasor
