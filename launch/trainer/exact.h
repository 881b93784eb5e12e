#pragma once

#include "platform/device/device.h"

/// What `train.exact` asks of a job: that all which decides a micro-batch's rounding stays as it
/// was when the run began, however many ranks there are now.
namespace phasor {

/// Gives all ranks the fewest threads that any has, and returns that number. Collective.
int use_same_threads(const Hardware& hardware, const Communicator& ranks);

/// Refuses to resume with other threads, micro-batch, precision or kernels than those of the
/// checkpoint in `folder`.
void refuse_changed_choices(const Config& config, const Config& stored, const fs::path& folder);

/// The hardware and libraries, on which rounding depends too.
std::string arithmetic_of(const Hardware& hardware);

}  // namespace phasor
