#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "platform/core/json.h"
#include "platform/device/device.h"

namespace phasor {

/// Checks the ranks, their devices, the network between them and the kernels. The result holds
/// `problems`, which would stop or spoil a run, and `advice`. Collective.
Json examine_cluster(const DeviceOptions& options, const Config& config, const Communicator& ranks);

std::string examination_text(const Json& findings);

/// The bytes that each network device of this host has sent, by a name such as "TCP over eth0" or
/// "RDMA over mlx5_0". They show which way data really goes, whatever MPI or NCCL were told.
using Traffic = std::map<std::string, uint64_t>;

Traffic read_traffic();

/// The devices that took a large share of `expected_bytes` since `before`; empty if none did.
std::string busy_devices(const Traffic& before, const Traffic& after, uint64_t expected_bytes);

}  // namespace phasor
