#pragma once

#include <cstdint>
#include <string>

/// The few things that Phasor asks of CUDA outside its kernels. A build without CUDA has no
/// devices.
namespace phasor::cuda {

bool is_built();
int device_count();
void select_device(int index);

struct Properties {
  std::string name;
  int major = 0;  ///< Of the compute capability.
  uint64_t memory_bytes = 0;
};

/// These refer to the selected device.
Properties properties();
void* current_stream();
void synchronize();
uint64_t peak_allocated_bytes();
/// Returns unused memory to the driver, and measures the peak from here on.
void reset_peak();

}  // namespace phasor::cuda
