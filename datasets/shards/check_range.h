#pragma once

#include <cstdint>
#include <string_view>

#include "platform/core/error.h"

namespace phasor {

/// Refuses the value of a `prepare` option that lies outside its bounds.
inline void check_range(std::string_view option, int64_t value, int64_t least,
                        int64_t most = INT64_MAX) {
  if (value >= least && value <= most) return;
  fail("{}: expected {} {}, found {}", option, least,
       most == INT64_MAX ? "or more" : fmt::format("to {}", most), value);
}

}  // namespace phasor
