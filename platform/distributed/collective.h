#pragma once

#include <ATen/core/Tensor.h>

#include <memory>
#include <vector>

#include "platform/distributed/communicator.h"

namespace phasor {

/// All work in place. Rank r's shard is the r-th of as many equal chunks as there are ranks.
enum class CollectiveOp : uint8_t {
  AllReduce,
  ReduceScatter,  ///< Each rank's shard gets the sum, and the rest is left undefined.
  AllGather,      ///< Each rank's shard goes to all, and may be read meanwhile.
};

/// A copy from one rank's `tensor` to that of another rank, or as a broadcast to those of all.
struct Transfer {
  static constexpr int kAllRanks = -1;

  at::Tensor tensor;
  int from = 0;
  int to = kAllRanks;
};

/// Asynchronous collectives on tensors, which overlap with computation. All ranks start the same
/// collectives in the same order, and they finish in that order.
class Collective {
 public:
  /// Numbers the collectives from 1.
  using Ticket = int64_t;

  explicit Collective(Communicator ranks) : ranks_(std::move(ranks)) {}
  virtual ~Collective() = default;

  const Communicator& ranks() const { return ranks_; }
  int rank() const { return ranks_.rank(); }
  int size() const { return ranks_.size(); }

  /// Starts after the work already issued on `tensor`, which is contiguous, and fp32, bf16, float64
  /// or int64. The caller keeps it alive until `wait`.
  virtual Ticket start(CollectiveOp op, const at::Tensor& tensor) = 0;
  /// The same for transfers that run together. Each rank lists those that it takes part in, maybe
  /// none, in an order that all share.
  virtual Ticket start(const std::vector<Transfer>& transfers) = 0;
  /// Work issued after this call sees the result of this collective and of all before it.
  virtual void wait(Ticket ticket) = 0;
  /// After a failure: cancels pending collectives, which other ranks may never have started. All
  /// ranks call it, and do not use the object again.
  virtual void abort() {}

 private:
  Communicator ranks_;
};

/// MPI for a CPU, NCCL for a GPU. Collective.
std::shared_ptr<Collective> make_collective(const Communicator& ranks, at::Device device);

std::shared_ptr<Collective> make_nccl_collective(const Communicator& ranks);

}  // namespace phasor
