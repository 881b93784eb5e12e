#pragma once

#include <ATen/core/Tensor.h>

#include <memory>

#include "platform/distributed/communicator.h"

namespace phasor {

/// What ranks do to a tensor, in place. A rank's part is one of as many equal runs as there are
/// ranks.
enum class CollectiveOp : uint8_t {
  AllReduce,
  ReduceScatter,  ///< Each rank's part gets the sum, and the rest is left undefined.
  AllGather,      ///< Each rank's part goes to all, and may be read meanwhile.
};

/// Exchanges tensors while computation goes on. All ranks start the same exchanges in the same
/// order, and they finish in that order.
class Collective {
 public:
  /// Numbers the exchanges from 1.
  using Ticket = int64_t;

  explicit Collective(const Communicator& ranks) : rank_(ranks.rank()), size_(ranks.size()) {}
  virtual ~Collective() = default;

  int rank() const { return rank_; }
  int size() const { return size_; }

  /// Starts after the work already issued on `tensor`, which is contiguous, and fp32, bf16, float64
  /// or int64. The caller keeps it until it has waited.
  virtual Ticket start(CollectiveOp exchange, const at::Tensor& tensor) = 0;
  /// Work issued after this call sees the result of this exchange and of all before it.
  virtual void wait(Ticket ticket) = 0;
  /// After a failure: ends the exchanges under way, which other ranks may never have started. All
  /// ranks call it, and make no further use of this.
  virtual void abort() {}

 private:
  int rank_;
  int size_;
};

/// MPI for a CPU, NCCL for a GPU. Collective.
std::shared_ptr<Collective> make_collective(const Communicator& ranks, at::Device device);

std::shared_ptr<Collective> make_nccl_collective(const Communicator& ranks);

}  // namespace phasor
