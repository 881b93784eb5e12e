#include "platform/core/unicode.h"

#include <unicode/ucnv.h>
#include <unicode/unistr.h>
#include <unicode/utf8.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "platform/core/error.h"

namespace phasor {
namespace {

constexpr size_t kDecodeStepBytes = size_t{64} << 10;

[[noreturn]] void refuse_bytes(std::string_view origin, std::string_view encoding, int64_t line,
                               char found, int64_t offset) {
  fail("{}: invalid {} on line {}: found 0x{:02X} at byte {}; convert it, as with iconv", origin,
       encoding, line, static_cast<uint8_t>(found), offset);
}

icu::LocalUConverterPointer open_converter(const std::string& encoding, BadBytes bad_bytes) {
  UErrorCode status = U_ZERO_ERROR;
  icu::LocalUConverterPointer converter(ucnv_open(encoding.c_str(), &status));
  if (bad_bytes == BadBytes::Refuse) {
    ucnv_setToUCallBack(converter.getAlias(), UCNV_TO_U_CALLBACK_STOP, nullptr, nullptr, nullptr,
                        &status);
  }
  if (status > U_ZERO_ERROR)
    throw std::runtime_error(fmt::format("ICU cannot read {}: {}", encoding, u_errorName(status)));
  return converter;
}

}  // namespace

TextEncoding encoding_of(std::string_view head) {
  head = head.substr(0, 4);
  UErrorCode status = U_ZERO_ERROR;
  int32_t mark_bytes = 0;
  const char* found = ucnv_detectUnicodeSignature(
      std::to_address(head.begin()), static_cast<int32_t>(head.size()), &mark_bytes, &status);
  // ICU knows more, such as UTF-7, with whose mark "+/v8" ordinary text may start.
  for (const std::string_view name : {"UTF-8", "UTF-16LE", "UTF-16BE", "UTF-32LE", "UTF-32BE"}) {
    if (found != nullptr && name == found) return {name, mark_bytes};
  }
  return {};
}

struct TextDecoder::State {
  std::filesystem::path origin;
  BadBytes bad_bytes;
  TextEncoding encoding;
  icu::LocalUConverterPointer from;
  icu::LocalUConverterPointer to;
  // ICU converts by way of UTF-16, and keeps here what it has not yet written.
  std::array<char16_t, 1024> pivot{};
  char16_t* pivot_begin = pivot.data();
  char16_t* pivot_end = pivot.data();
  int64_t bytes_read = 0;
  int64_t line = 1;

  [[noreturn]] void refuse() const {
    UErrorCode status = U_ZERO_ERROR;
    std::array<char, 32> found{};
    auto size = static_cast<int8_t>(found.size());
    ucnv_getInvalidChars(from.getAlias(), found.data(), &size, &status);
    refuse_bytes(origin.string(), encoding.name, line + std::count(pivot_begin, pivot_end, u'\n'),
                 found.front(), bytes_read - size);
  }
};

TextDecoder::TextDecoder(std::filesystem::path origin, BadBytes bad_bytes)
    : state_(std::make_unique<State>()) {
  state_->origin = std::move(origin);
  state_->bad_bytes = bad_bytes;
}

TextDecoder::~TextDecoder() = default;

void TextDecoder::decode(std::string_view bytes, bool is_last, std::string& text) {
  State& state = *state_;
  if (bytes.empty()) bytes = "";  // ICU takes no null pointer.
  if (state.from.getAlias() == nullptr) {
    state.encoding = encoding_of(bytes);
    state.from = open_converter(std::string(state.encoding.name), state.bad_bytes);
    state.to = open_converter("UTF-8", state.bad_bytes);
    state.bytes_read = state.encoding.mark_bytes;
    bytes.remove_prefix(state.bytes_read);
  }
  std::string block(std::min(bytes.size() + 16, kDecodeStepBytes), '\0');
  for (bool more = true; more;) {
    const std::string_view step = bytes.substr(0, kDecodeStepBytes);
    const char* source = std::to_address(step.begin());
    char* target = block.data();
    UErrorCode status = U_ZERO_ERROR;
    ucnv_convertEx(state.to.getAlias(), state.from.getAlias(), &target,
                   std::to_address(block.end()), &source, std::to_address(step.end()),
                   state.pivot.data(), &state.pivot_begin, &state.pivot_end,
                   std::to_address(state.pivot.end()), /*reset=*/0,
                   static_cast<UBool>(is_last && step.size() == bytes.size()), &status);
    state.bytes_read += source - step.data();
    state.line += std::count(block.data(), target, '\n');
    bytes.remove_prefix(source - step.data());
    text.append(block.data(), target);
    if (status > U_ZERO_ERROR && status != U_BUFFER_OVERFLOW_ERROR) state.refuse();
    more = !bytes.empty() || status == U_BUFFER_OVERFLOW_ERROR;
  }
}

std::string decode_text(std::string_view bytes, const std::filesystem::path& origin,
                        BadBytes bad_bytes) {
  std::string text;
  text.reserve(bytes.size());
  TextDecoder(origin, bad_bytes).decode(bytes, /*is_last=*/true, text);
  return text;
}

Character take_character(std::string_view& text) {
  size_t size = 0;
  UChar32 code = 0;
  U8_NEXT(text, size, text.size(), code);  // NOLINT(bugprone-inc-dec-in-conditions): ICU's macro
  const Character first{code, text.substr(0, size)};
  text.remove_prefix(size);
  return first;
}

size_t find_invalid_utf8(std::string_view text) {
  constexpr uint64_t kHighBits = 0x8080808080808080;
  for (std::string_view rest = text; !rest.empty();) {
    uint64_t word = kHighBits;
    if (rest.size() >= sizeof(word)) std::memcpy(&word, &rest.front(), sizeof(word));
    if ((word & kHighBits) == 0) {
      rest.remove_prefix(sizeof(word));
    } else if (const size_t at = text.size() - rest.size(); take_character(rest).code < 0) {
      return at;
    }
  }
  return std::string_view::npos;
}

void require_utf8(std::string_view text, std::string_view origin) {
  const size_t at = find_invalid_utf8(text);
  if (at == std::string_view::npos) return;
  refuse_bytes(origin, "UTF-8", std::ranges::count(text.substr(0, at), '\n') + 1, text[at],
               static_cast<int64_t>(at));
}

std::string as_valid_utf8(std::string_view text) {
  std::string valid;
  icu::UnicodeString::fromUTF8({text.data(), static_cast<int32_t>(text.size())})
      .toUTF8String(valid);
  return valid;
}

std::string character_text(int32_t code) {
  std::string text;
  icu::UnicodeString(code).toUTF8String(text);
  return text;
}

}  // namespace phasor
