#pragma once

#include <cstdint>

namespace phasor {

/// What each of `ranks` processes on this host may use: its share of the physical memory or of its
/// control group's limit, which is how Slurm and containers set one, and at most its own `ulimit`.
uint64_t host_memory_per_rank(int ranks);

}  // namespace phasor
