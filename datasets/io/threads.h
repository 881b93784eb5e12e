#pragma once

#include <cstdint>
#include <functional>

namespace phasor {

/// The cores in this process's affinity mask.
int usable_cores();

/// Calls `work` with 0 to `count` - 1, in that order but on up to `threads` threads. After an
/// error no further call starts, and the error of the lowest index is rethrown.
void for_each_index(int64_t count, int threads, const std::function<void(int64_t)>& work);

}  // namespace phasor
