#pragma once

#include <optional>
#include <string>
#include <vector>

#include "platform/core/files.h"

namespace phasor {

struct ReportRequest {
  std::vector<fs::path> folders;
  /// In place of the sweep's.
  std::optional<std::string> baseline;
  bool json = false;
};

/// Writes the report's files into the first folder, and returns what to print.
std::string write_report(const ReportRequest& request);

}  // namespace phasor
