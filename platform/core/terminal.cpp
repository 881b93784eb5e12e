#include "platform/core/terminal.h"

#include <unicode/uchar.h>

#include "platform/core/unicode.h"

namespace phasor {
namespace {

std::string escape_controls(std::string_view text, std::string_view line_feed) {
  std::string shown;
  while (!text.empty()) {
    const auto [code, bytes] = take_character(text);
    if (code < 0) {
      for (const char byte : bytes) shown += fmt::format("\\x{:02X}", static_cast<uint8_t>(byte));
    } else if (code == '\n') {
      shown += line_feed;
    } else if (u_charType(code) == U_CONTROL_CHAR ||
               u_hasBinaryProperty(code, UCHAR_BIDI_CONTROL) != 0) {
      shown += fmt::format("\\u{:04x}", code);
    } else {
      shown += bytes;
    }
  }
  return shown;
}

}  // namespace

std::string escaped(std::string_view name) { return escape_controls(name, "\\n"); }

std::string escaped_lines(std::string_view text) { return escape_controls(text, "\n"); }

}  // namespace phasor
