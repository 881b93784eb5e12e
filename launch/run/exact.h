#pragma once

#include "launch/run/plan.h"

/// What `train.exact` asks of a job: that all which decides a micro-batch's rounding stays as it
/// was when the run began, however many ranks there are now.
namespace phasor {

/// Where the config leaves threads or the micro-batch open, takes what the run in `folder` has
/// recorded. Collective.
void adopt_recorded_choices(RunConfig& config, const fs::path& folder, const Communicator& ranks);

/// Gives all ranks the same number of threads, and writes what was chosen into the config, which
/// records it. Collective.
void pin_choices(RunConfig& config, Hardware& hardware, const Plan& plan,
                 const Communicator& ranks);

/// Refuses to resume with other such choices than those of the checkpoint in `folder`.
void refuse_changed_choices(const RunConfig& config, const RunConfig& stored,
                            const fs::path& folder);

/// The hardware and libraries, on which rounding depends too.
std::string arithmetic_of(const Hardware& hardware);

}  // namespace phasor
