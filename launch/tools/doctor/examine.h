#pragma once

#include "platform/core/json.h"
#include "platform/device/device.h"

namespace phasor {

/// Checks the ranks, their devices, the network between them and the kernels. The result holds
/// `problems`, which would stop or spoil a run, and `advice`. Collective.
Json examine_cluster(const DeviceOptions& options, const Config& config, const Communicator& ranks);

std::string examination_text(const Json& findings);

}  // namespace phasor
