#pragma once

#include <string>
#include <vector>

#include "platform/core/json.h"

namespace phasor {

/// A sentence for each share that is plainly out of line. Takes each rank's breakdown.
std::vector<std::string> profile_advice(const Json& ranks);

}  // namespace phasor
