#pragma once

#include <string_view>

#include "platform/core/files.h"

namespace phasor {

/// libmatio allocates whatever a file claims, and recurses without a bound. This refuses a file
/// that is not little-endian and of level 5, claims more than it holds, unpacks to over 64 MiB, has
/// over 2^20 arrays, or nests them over 16 deep.
void check_mat_limits(std::string_view bytes, const fs::path& origin);

}  // namespace phasor
