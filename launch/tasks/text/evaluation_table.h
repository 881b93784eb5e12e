#pragma once

#include "platform/core/json.h"

namespace phasor {

/// The field `eval` as lines for people, with `by_position` also the loss by position.
std::string evaluation_table(const Json& result, bool by_position);

}  // namespace phasor
