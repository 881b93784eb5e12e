#pragma once

#include "platform/distributed/communicator.h"
#include "platform/profile/recording.h"

/// Chrome's trace format, which Perfetto opens.
namespace phasor {

/// This rank's events, as a process of the trace. Not collective.
std::string trace_process(const profile::Recording& recording, const Communicator& ranks);

std::string trace_of(const std::vector<std::string>& processes);

}  // namespace phasor
