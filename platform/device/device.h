#pragma once

#include <c10/core/Device.h>
#include <c10/core/ScalarType.h>

#include <string>

#include "platform/config/config.h"
#include "platform/distributed/communicator.h"

namespace phasor {

struct DeviceOptions {
  std::string device = "auto";
  std::string precision = "auto";
  int64_t threads = 0;
  std::string kernels = "fused";
  bool check_memory = true;

  void declare(Keys& keys);
};

/// Where and how this rank computes.
struct Hardware {
  at::Device device = at::kCPU;
  at::ScalarType precision = at::kFloat;
  int threads = 1;
  std::string name;           ///< "CPU", or the GPU's.
  std::string model;          ///< The processor's or the GPU's.
  uint64_t memory_bytes = 0;  ///< The device's, or this rank's share of the host's.
  double peak_flops = 0;      ///< Dense, at this precision; 0 if unknown.
  uint64_t host_bytes = 0;    ///< This rank's share of the host's memory.
  int context_ranks = 1;      ///< How many ranks share each sample's tokens.

  std::string precision_name() const { return precision == at::kBFloat16 ? "bf16" : "fp32"; }
};

/// Picks this rank's device, by local rank or the only one visible, and prepares it. Collective.
Hardware set_up_hardware(const DeviceOptions& options, const Config& config,
                         const Communicator& ranks);

/// The most that tensors have taken on a GPU; on a CPU, the process's peak resident size.
uint64_t peak_memory_bytes(at::Device device);

/// The same of tensors alone, which on a CPU are counted from 64 KiB.
uint64_t peak_tensor_bytes(at::Device device);

/// Gives back unused memory, and measures the peak from here on.
void reset_peak_memory(at::Device device);

uint64_t resident_bytes();

/// Like `torch.use_deterministic_algorithms`.
void require_deterministic_kernels(bool required);

}  // namespace phasor
