#pragma once

#include <functional>
#include <string>

#include "platform/distributed/communicator.h"

namespace phasor {

/// Parses the command line and runs its command. Help and completion do not call `start_mpi`.
int run_command_line(int argc, char** argv, const std::function<Communicator()>& start_mpi);

/// Answers `phasor --complete HEAD TAIL`, which completion.sh and completion.zsh call. The two are
/// the command line up to the cursor, as typed. The answer is a line `words` or `paths`, then a
/// line for each text that may replace `tail`.
std::string complete_line(const std::string& head, const std::string& tail);

}  // namespace phasor
