#pragma once

#include <functional>

#include "platform/distributed/communicator.h"

namespace phasor {

/// Parses the command line and runs its command. Help and completion do not call `start_mpi`.
int run_command_line(int argc, char** argv, const std::function<Communicator()>& start_mpi);

}  // namespace phasor
