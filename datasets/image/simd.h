#pragma once

#include <cstdint>
#include <cstring>

#include "platform/core/element.h"
#include "platform/device/kernel/cpu.h"

/// SIMD helpers for the pixel kernels. They run on the calling thread, through `ops::vector_loop`.
namespace phasor {

PHASOR_SHARED uint8_t to_byte(int32_t value) {
  return static_cast<uint8_t>(value < 0 ? 0 : value > 255 ? 255 : value);
}

/// Calls `body(i)` for each i below `count`, in vectors. No call may read what another writes.
template <class Body>
void for_each_lane(int64_t count, Body body) {
  ops::vector_loop(0, 1, [=](int64_t) {
    const Body own = body;  // A local copy, which the compiler knows no store aliases.
    const int64_t end = count;
#pragma omp simd
    for (int64_t i = 0; i < end; ++i) own(i);
  });
}

}  // namespace phasor
