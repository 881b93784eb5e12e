#pragma once

#include <string>

#include "platform/core/json.h"

namespace phasor {

/// A JSON object as indented `key  value` lines, for people. Nulls and empty values are left out,
/// numbers are rounded, and long lists are cut short.
std::string outline_text(const Json& object);

}  // namespace phasor
