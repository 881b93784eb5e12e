#pragma once

#include <string>
#include <string_view>

namespace phasor {

/// Valid UTF-8 in Unicode's normalization form C.
std::string to_nfc(std::string_view text);
/// The same in form D.
std::string to_nfd(std::string_view text);

}  // namespace phasor
