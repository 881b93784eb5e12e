#pragma once

#include <string>
#include <vector>

#include "platform/distributed/communicator.h"

namespace phasor {

/// What the scheduler's variables show to be wrong with this launch: a message for each mistake,
/// the same on all ranks. `idles_gpus` says that the job would compute on CPUs without having asked
/// to. Collective.
std::vector<std::string> launch_mistakes(bool idles_gpus, const Communicator& ranks);

}  // namespace phasor
