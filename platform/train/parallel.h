#pragma once

#include "platform/config/config.h"
#include "platform/parameters/gradients.h"

namespace phasor {

inline constexpr int kMaxRanks = 1 << 16;

/// Data and context parallelism, ZeRO, activation checkpointing and CUDA graphs.
struct ParallelOptions {
  bool exact = false;
  std::string shard = "none";
  int64_t shard_ranks = 0;
  int64_t context_ranks = 1;
  std::string reduce_precision = "fp32";
  bool activation_checkpointing = false;
  bool graphs = false;
  double timeout_seconds = 600;

  void declare(Keys& keys);
  void check(const Config& config) const;
  /// Refuses groups that do not divide so many ranks.
  void check_ranks(const Config& config, int ranks) const;

  /// How many of so many ranks divide one copy of the state.
  int shards(int ranks) const;
  bool shards_gradients() const { return shard == "gradients" || shards_weights(); }
  bool shards_weights() const { return shard == "weights"; }
  /// Whether a pass contains collectives; see `Lockstep`.
  bool joins_passes() const { return shards_weights() || context_ranks > 1; }
  /// How many groups of ranks take samples of their own.
  int data_ranks(int ranks) const { return ranks / static_cast<int>(context_ranks); }
  /// Takes the number of micro-batches in a global batch.
  GradientOptions gradients(int64_t micro_batches) const;
};

}  // namespace phasor
