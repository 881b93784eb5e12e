#pragma once

#include <ATen/core/Tensor.h>

#include <memory>

#include "platform/comm/communicator.h"

namespace phasor {

/// Sums tensors over ranks while computation goes on. All ranks start the same sums in the same
/// order.
class Collective {
 public:
  virtual ~Collective() = default;
  /// Starts summing a contiguous fp32 tensor in place, after the work already issued on it.
  virtual void start_sum(const at::Tensor& tensor) = 0;
  /// Work issued after this call sees every sum.
  virtual void wait() = 0;
};

/// MPI for a CPU, NCCL for a GPU. Collective.
std::unique_ptr<Collective> make_collective(const Communicator& ranks, at::Device device);

std::unique_ptr<Collective> make_nccl_collective(const Communicator& ranks);

}  // namespace phasor
