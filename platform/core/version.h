#pragma once

#include <string_view>

namespace phasor {

std::string_view version();

/// The commit that this program was built from, or "unknown".
std::string_view commit();

}  // namespace phasor
