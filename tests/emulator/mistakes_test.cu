#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include "platform/device/kernel/tensor_cores.cuh"

namespace phasor::ops {
namespace {

using Catch::Matchers::ContainsSubstring;

template <bool kWaits>
__global__ void pass_to_next_warp(float* received) {
  float* own = dynamic_shared<float>();
  own[threadIdx.x] = threadIdx.x;
  if (kWaits) __syncthreads();
  if (threadIdx.x == kWarp) received[blockIdx.x] = own[3];
}

__global__ void copy_pack(float* values) { store<4>(values, load<4>(values + 4)); }

template <bool kWaits>
__global__ void copy_through_shared(float* values) {
  float* own = dynamic_shared<float>();
  start_copy<16>(own, values + 4);
  kWaits ? finish_copies() : __syncthreads();
  values[0] = own[1];
}

__global__ void part_ways(int) { threadIdx.x < 5 ? __syncwarp() : __syncthreads(); }

}  // namespace

TEST_CASE("the emulator shows a missing barrier and too little shared memory", "[emulator]") {
  float received[2];
  launch_kernel(pass_to_next_warp<true>, 2, 64, nullptr, +received, 256);
  CHECK(received[0] + received[1] == 6);
  launch_kernel(pass_to_next_warp<false>, 2, 64, nullptr, +received, 256);
  CHECK(std::isnan(received[0] + received[1]));
  CHECK_THROWS_WITH(launch_kernel(pass_to_next_warp<true>, 2, 64, nullptr, +received, 252),
                    ContainsSubstring("past its dynamic shared memory"));
}

TEST_CASE("the emulator shows a copy that is misaligned or not waited for", "[emulator]") {
  alignas(16) float values[12]{0, 1, 2, 3, 4, 5};
  launch_kernel(copy_through_shared<true>, 1, 1, nullptr, +values, 16);
  CHECK(values[0] == 5);
  launch_kernel(copy_through_shared<false>, 1, 1, nullptr, +values, 16);
  CHECK(std::isnan(values[0]));
  CHECK_THROWS_WITH(launch_kernel(copy_through_shared<true>, 1, 1, nullptr, values + 2, 16),
                    ContainsSubstring("misaligned"));
}

TEST_CASE("the emulator refuses what would fault or hang on a GPU", "[emulator]") {
  alignas(16) float values[12]{};
#ifndef __SANITIZE_ADDRESS__  // That build ends the program instead.
  CHECK_THROWS_WITH(launch_kernel(copy_pack, 1, 1, nullptr, values + 2),
                    ContainsSubstring("misaligned"));
#endif
  CHECK_NOTHROW(launch_kernel(copy_pack, 1, 1, nullptr, values + 4));
  CHECK_THROWS_WITH(launch_kernel(part_ways, 1, 32, nullptr, 0), ContainsSubstring("lanes wait"));
  CHECK_THROWS_WITH(launch_kernel(copy_pack, dim3(1, 65536), 1, nullptr, +values),
                    ContainsSubstring("refuse"));
}

}  // namespace phasor::ops
