#pragma once

#include <map>
#include <string>

#include "platform/core/files.h"

namespace phasor {

/// Writes a report's files, given by name, and returns their paths. It replaces only what an
/// earlier report wrote and nobody has changed since. Beside any other `results.md` it writes
/// `results.phasor.md`, and warns.
std::map<std::string, fs::path> write_report_files(const fs::path& folder,
                                                   const std::map<std::string, std::string>& files);

}  // namespace phasor
