#include <c10/cuda/CUDACachingAllocator.h>
#include <c10/cuda/CUDAException.h>
#include <c10/cuda/CUDAFunctions.h>
#include <c10/cuda/CUDAStream.h>

#include "platform/device/cuda.h"

namespace phasor::cuda {

bool is_built() { return true; }
int device_count() { return c10::cuda::device_count(); }

void select_device(int index) {
  at::globalContext().lazyInitDevice(at::kCUDA);
  c10::cuda::set_device(static_cast<c10::DeviceIndex>(index));
}

Properties properties() {
  cudaDeviceProp device{};
  C10_CUDA_CHECK(cudaGetDeviceProperties(&device, c10::cuda::current_device()));
  return {device.name, device.major, device.totalGlobalMem};
}

void* current_stream() { return c10::cuda::getCurrentCUDAStream().stream(); }
void synchronize() { c10::cuda::device_synchronize(); }

uint64_t peak_allocated_bytes() {
  const auto stats = c10::cuda::CUDACachingAllocator::getDeviceStats(c10::cuda::current_device());
  return stats.allocated_bytes[0].peak;
}

void reset_peak() {
  c10::cuda::CUDACachingAllocator::emptyCache();
  c10::cuda::CUDACachingAllocator::resetPeakStats(c10::cuda::current_device());
}

}  // namespace phasor::cuda
