#pragma once

#include <string>
#include <vector>

#include "platform/config/config.h"
#include "platform/distributed/communicator.h"

/// Checks that the ranks of a job were started alike. All are collective.
namespace phasor {

/// Of the running program's file, which is read once.
const std::string& program_checksum();

void require_same_build(const Communicator& ranks);

/// Paths may differ between hosts. What they name is checked by its content.
void require_same_config(const Config& config, const Communicator& ranks);

/// Refuses with "rank 0 on a has `what` X, and rank 3 on b Y; `advice`".
void require_same(std::string_view what, const std::string& own, std::string_view advice,
                  const Communicator& ranks);

/// What the scheduler's variables show to be wrong with this launch: a message for each mistake,
/// the same on all ranks. `idles_gpus` says that the job would compute on CPUs without having asked
/// to. Collective.
std::vector<std::string> launch_mistakes(bool idles_gpus, const Communicator& ranks);

}  // namespace phasor
