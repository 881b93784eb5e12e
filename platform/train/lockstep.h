#pragma once

#include "platform/distributed/context_group.h"
#include "platform/parameters/store.h"

namespace phasor {

/// With sharded weights or context parallelism, a model's passes contain collectives. This keeps
/// the ranks in step through them, however many passes each runs, and also if one throws.
class Lockstep {
 public:
  /// For ranks whose passes are independent.
  Lockstep() = default;
  /// Takes an allocated store. `context` may be null.
  explicit Lockstep(const ParameterStore& store, std::shared_ptr<ContextGroup> context = nullptr)
      : gathers_(store.gathers()), context_(std::move(context)) {}

  /// Runs `passes`, and returns when no rank needs this one any more. It returns their failure, or
  /// that of a rank of the same context group. Collective.
  std::exception_ptr attempt(PassDirection direction, const std::function<void()>& passes) const;
  /// The same for forward passes, and throws the failure.
  void forward(const std::function<void()>& passes) const;
  /// For passes with other collectives, which a failed rank cannot join: a failure is thrown at
  /// once, and leaves the other ranks waiting.
  void run_unguarded(PassDirection direction, const std::function<void()>& passes) const;

  /// How many ranks compute each sample.
  int context_ranks() const { return context_ ? context_->size() : 1; }
  /// Data parallelism: how many groups of ranks take samples of their own, and which this is in.
  int data_ranks(const Communicator& ranks) const { return ranks.size() / context_ranks(); }
  int data_rank(const Communicator& ranks) const { return ranks.rank() / context_ranks(); }
  /// Whether this rank speaks for its context group.
  bool leads() const { return !context_ || context_->rank() == 0; }

 private:
  BlockGathers* gathers_ = nullptr;
  std::shared_ptr<ContextGroup> context_;
};

}  // namespace phasor
