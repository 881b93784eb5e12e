#pragma once

#include <string>

namespace phasor {

/// Answers `phasor --complete HEAD TAIL`, which completion.sh and completion.zsh call. The two are
/// the command line up to the cursor, as typed. The answer is a line `words` or `paths`, then a
/// line for each text that may replace `tail`.
std::string complete_line(const std::string& head, const std::string& tail);

}  // namespace phasor
