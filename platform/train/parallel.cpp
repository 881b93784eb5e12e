#include "platform/train/parallel.h"

#include <algorithm>

namespace phasor {

void ParallelOptions::declare(Keys& keys) {
  keys.add("train.exact", exact,
           "Deterministic training: bit-identical results on any number of ranks, also on GPUs")
      .known_as({"deterministic"});
  keys.add("train.shard", shard,
           "ZeRO: shard the optimizer state (stage 1), the gradients too (stage 2), or also the "
           "weights (stage 3, FSDP)")
      .known_as({"zero", "zero_stage", "fsdp", "sharding"})
      .one_of({"none", "optimizer", "gradients", "weights"})
      .may_change();
  keys.add("train.shard_ranks", shard_ranks,
           "Shard within groups of this many ranks, such as a host's, and replicate across them "
           "(HSDP); 0 for all ranks")
      .known_as({"hsdp", "hybrid_shard", "data_parallel_shard_degree", "dp_shard"})
      .only_if("train.shard", [this] { return shard != "none"; })
      .between(0, kMaxRanks)
      .may_change();
  keys.add("train.context_ranks", context_ranks,
           "Context parallelism: split each sample's tokens over this many ranks")
      .known_as({"context_parallel_size", "context_parallel_degree", "cp_size",
                 "sequence_parallel_size", "ulysses", "ring_attention"})
      .between(1, kMaxRanks)
      .may_change();
  keys.add("train.exchange", reduce_precision,
           "Precision of the gradient all-reduce or reduce-scatter")
      .one_of({"fp32", "bf16"})
      .may_change();
  keys.add("train.recompute", activation_checkpointing,
           "Activation checkpointing: keep only each block's input, and recompute the rest in "
           "backward")
      .known_as({"gradient_checkpointing", "activation_checkpointing", "grad_checkpointing"})
      .may_change();
  keys.add("train.graphs", graphs,
           "Run each micro-batch as one CUDA graph; has not yet run on a GPU")
      .known_as({"cuda_graphs"})
      .may_change();
  keys.add("train.timeout_seconds", timeout_seconds,
           "A dead or stalled rank ends the job within this many seconds")
      .between(1, 1e6)
      .may_change();
}

void ParallelOptions::check(const Config& config) const {
  if (exact && reduce_precision != "fp32") {
    config.refuse("train.exchange",
                  "cannot be combined with train.exact, which sums in fixed point");
  }
  if (graphs && (exact || shards_gradients())) {
    config.refuse("train.graphs",
                  fmt::format("cannot be combined with {}, whose gradient buffers come and go",
                              exact ? "train.exact" : fmt::format("train.shard = \"{}\"", shard)));
  }
  if (graphs && context_ranks > 1) {
    config.refuse("train.graphs",
                  "cannot be combined with train.context_ranks, whose passes wait for other ranks");
  }
  if (shard_ranks % context_ranks != 0 && context_ranks % shard_ranks != 0) {
    config.refuse("train.shard_ranks",
                  fmt::format("neither divides train.context_ranks = {} nor is a multiple of it",
                              context_ranks));
  }
}

void ParallelOptions::check_ranks(const Config& config, int ranks) const {
  const std::string problem = ranks == 1 ? "needs that many ranks, and the run has one; start it "
                                           "with mpirun, and in a sweep set sweep.ranks_per_run"
                                         : fmt::format("does not divide the run's {} ranks", ranks);
  if (ranks % context_ranks != 0) config.refuse("train.context_ranks", problem);
  if (ranks % shards(ranks) != 0) config.refuse("train.shard_ranks", problem);
}

int ParallelOptions::shards(int ranks) const {
  if (shard == "none") return 1;
  return shard_ranks > 0 ? std::min(static_cast<int>(shard_ranks), ranks) : ranks;
}

GradientOptions ParallelOptions::gradients(int64_t micro_batches) const {
  return {.shard_gradients = shards_gradients() && shard_ranks != 1,
          .reduce_in_bf16 = reduce_precision == "bf16",
          .exact_terms = exact ? micro_batches * context_ranks : 0};
}

}  // namespace phasor
