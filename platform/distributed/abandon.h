#pragma once

#include <string_view>

namespace phasor {

/// Prints `message` and ends this process with status 1, whatever its other threads are doing. The
/// launcher then ends the ranks that it can reach, and the others' watchdogs end the rest.
///
/// Open MPI's mpirun would go on waiting for a host that is cut off, and hold the allocation. So if
/// it, or its daemon on this host, still runs three seconds later, it is killed.
[[noreturn]] void abandon_job(std::string_view message);

}  // namespace phasor
