#pragma once

#include "platform/core/json.h"

namespace phasor {

/// report.html: the files of launch/report/page, with this data in them.
std::string report_page(const Json& data);

}  // namespace phasor
