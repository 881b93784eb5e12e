#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "platform/core/files.h"

namespace phasor {

/// Unpacks zlib or gzip data until it ends, is cut off, or has given `most` bytes. Memory grows
/// with the result, not with `most`. Damaged data is a UserError.
std::string inflate_up_to(std::string_view packed, int64_t most, const fs::path& origin);

}  // namespace phasor
