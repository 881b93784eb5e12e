#pragma once

#include <cstdint>
#include <map>
#include <string>

namespace phasor {

/// The bytes that each network device of this host has sent, by a name such as "TCP over eth0" or
/// "RDMA over mlx5_0". They show which way data really goes, whatever MPI or NCCL were told.
using Traffic = std::map<std::string, uint64_t>;

Traffic read_traffic();

/// The devices that took a large share of `expected_bytes` since `before`; empty if none did.
std::string busy_devices(const Traffic& before, const Traffic& after, uint64_t expected_bytes);

}  // namespace phasor
