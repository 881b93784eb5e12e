#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace phasor {

/// The offset of the first byte that is not valid UTF-8, or npos.
size_t find_invalid_utf8(std::string_view text);

/// Invalid UTF-8 is a UserError that starts with `origin` and gives the line and the byte.
void require_utf8(std::string_view text, std::string_view origin);

/// With invalid bytes replaced as `dump_json` replaces them.
std::string as_valid_utf8(std::string text);

}  // namespace phasor
