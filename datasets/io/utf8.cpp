#include "datasets/io/utf8.h"

#include <utf8proc.h>

#include <algorithm>

#include "datasets/io/bytes.h"
#include "platform/core/error.h"
#include "platform/core/json.h"

namespace phasor {

size_t find_invalid_utf8(std::string_view text) {
  constexpr uint64_t kHighBits = 0x8080808080808080;
  for (size_t at = 0; at < text.size();) {
    const std::string_view rest = text.substr(at);
    if (rest.size() >= 8 && (number_at<uint64_t>(rest, 0) & kHighBits) == 0) {
      at += 8;
    } else if (static_cast<uint8_t>(rest[0]) < 0x80) {
      ++at;
    } else {
      utf8proc_int32_t code = 0;
      const auto length = utf8proc_iterate(unsigned_data(rest), std::ssize(rest), &code);
      if (length < 0) return at;
      at += length;
    }
  }
  return std::string_view::npos;
}

void require_utf8(std::string_view text, std::string_view origin) {
  const size_t at = find_invalid_utf8(text);
  if (at == std::string_view::npos) return;
  fail("{}: invalid UTF-8 on line {}: found 0x{:02X} at byte {}; convert it, as with iconv", origin,
       std::ranges::count(text.substr(0, at), '\n') + 1, static_cast<uint8_t>(text[at]), at);
}

std::string as_valid_utf8(std::string text) {
  if (find_invalid_utf8(text) == std::string_view::npos) return text;
  return Json::parse(dump_json(text)).get<std::string>();
}

}  // namespace phasor
