#pragma once

#include <catch2/catch_test_macros.hpp>

#include "platform/device/cuda.h"

namespace phasor::test {

/// The first GPU. Without one, the test is skipped.
inline at::Device gpu_or_skip() {
  if (cuda::device_count() == 0) SKIP("no GPU");
  cuda::select_device(0);
  return {at::kCUDA, 0};
}

}  // namespace phasor::test
