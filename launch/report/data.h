#pragma once

#include "launch/report/comparison.h"

namespace phasor {

/// What `report --json` prints, and with `for_charts` the curves and maps that the page draws too.
Json report_data(const Comparison& comparison, bool for_charts);

}  // namespace phasor
