#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace phasor {

/// Python's `json.dumps` writes more than JSON allows. Returns the text with null for NaN and the
/// infinities, and U+FFFD for half a surrogate pair; or none if it has no such thing.
std::optional<std::string> as_standard_json(std::string_view text);

}  // namespace phasor
