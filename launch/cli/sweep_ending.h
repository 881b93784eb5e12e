#pragma once

#include "launch/sweep/sweep_job.h"

namespace phasor {

/// Tells the job script how sweeps have ended, calls `print` on the root, logs what has failed or
/// stopped, and returns the exit status. Collective.
int end_sweeps(const SweepJob::Ending& ending, const Communicator& world,
               const std::function<void()>& print);

}  // namespace phasor
