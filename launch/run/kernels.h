#pragma once

#include "platform/device/device.h"
#include "platform/ops/check/check.h"

namespace phasor {

/// Chooses the form of each op. On a GPU, a kernel runs only after it has matched its reference.
/// Collective.
inline void choose_kernels(const DeviceOptions& options, const Hardware& hardware,
                           const Communicator& ranks) {
  ops::set_all_fused(options.kernels == "fused");
  if (hardware.device.is_cuda()) {
    ops::verify_kernels(ops::all_cases(), hardware.device, hardware.precision, ranks);
  }
}

}  // namespace phasor
