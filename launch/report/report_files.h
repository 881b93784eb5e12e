#pragma once

#include "launch/report/charts.h"

namespace phasor {

/// Writes a report's files, given by name, and returns their paths. It replaces only what an
/// earlier report wrote and nobody has changed since. Beside any other `results.md` it writes
/// `results.phasor.md`, and warns.
std::map<std::string, fs::path> write_report_files(const fs::path& folder,
                                                   const std::map<std::string, std::string>& files);

/// Adds each chart as SVG, PDF and CSV.
void add_chart_files(const std::vector<ChartCard>& cards, const chart::Legend& legend,
                     std::map<std::string, std::string>& files);

}  // namespace phasor
