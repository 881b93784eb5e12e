#pragma once

#include "launch/report/charts.h"

namespace phasor {

/// report.html: the files of launch/report/page, with the report's `data` and the charts in them.
std::string report_page(Json data, const Charts& charts);

/// The same page for any charts. `data` has a `title`, `notes`, `tables`, and `arms` with a `label`
/// for each entry of the legend.
std::string page_of_charts(Json data, const std::vector<ChartCard>& cards,
                           const chart::Legend& legend, const std::vector<size_t>& shown);

}  // namespace phasor
