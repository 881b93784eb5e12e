#pragma once

#include <string>

#include "platform/core/json.h"

namespace phasor {

/// A job's breakdown, for people.
std::string profile_table(const Json& breakdown);

}  // namespace phasor
