#include "platform/train/state_bytes.h"

#include <algorithm>

namespace phasor {
namespace {

/// The elements of Adam's second moment in the shard that has the most. Muon's matrices have none.
uint64_t variance_elements(const ParameterStore& store, const std::vector<Bucket>& buckets,
                           int shards, bool is_muon) {
  std::vector<uint64_t> counts(shards);
  for (const Bucket& bucket : buckets) {
    if (!is_muon) {
      counts[0] += bucket.extent / shards;
      continue;
    }
    for (const auto& [index, offset] : bucket.members) {
      const Parameter& parameter = store.all()[index];
      if (parameter.spec().is_hidden()) continue;
      for (const ShardSpan& span : bucket.spans(shards, offset, parameter.extent()))
        counts[span.shard] += span.count;
    }
  }
  return std::ranges::max(counts);
}

/// The largest sum of two blocks that follow each other.
uint64_t largest_pair(const std::vector<uint64_t>& by_block, const std::vector<size_t>& order) {
  uint64_t most = 0;
  uint64_t before = 0;
  for (const size_t block : order)
    most = std::max(most, std::exchange(before, by_block[block]) + by_block[block]);
  return most;
}

/// The elements of the gradient buckets that backward adds to at once, and of those being reduced.
struct PassingElements {
  uint64_t largest = 0;
  uint64_t open = 0;
  uint64_t sent = 0;
};

PassingElements passing_by_size(const std::vector<Bucket>& buckets) {
  std::vector<uint64_t> extents;
  uint64_t all = 0;
  for (const Bucket& bucket : buckets) all += extents.emplace_back(bucket.extent);
  // A tied embedding, the largest bucket, is open from the loss to the end of backward.
  std::ranges::sort(extents, std::greater());
  extents.resize(2);
  return {extents[0], extents[0] + extents[1],
          std::min(all, Gradients::kMostInFlight * extents[1])};
}

PassingElements passing_by_block(const std::vector<Bucket>& buckets, const BlockOrder& order) {
  std::vector<uint64_t> by_block(order.blocks.size());
  uint64_t until_end = 0;
  for (const Bucket& bucket : buckets) {
    const bool is_tied = bucket.block && std::ranges::count(order.forward, *bucket.block) > 1;
    (bucket.block && !is_tied ? by_block[*bucket.block] : until_end) += bucket.extent;
  }
  const uint64_t largest = by_block.empty() ? 0 : std::ranges::max(by_block);
  return {std::max(largest, until_end), until_end + largest,
          largest_pair(by_block, order.forward) - largest};
}

uint64_t bytes_in_flight(PassingElements passing, uint64_t all, const ParallelOptions& options,
                         int ranks) {
  const auto [largest, open, sent] = passing;
  const bool shard_gradients = options.gradients(1).shard_gradients;
  const uint64_t rounded = options.reduce_precision == "bf16" && ranks > 1 ? 2 : 0;
  if (options.exact) return (open * 4) + (shard_gradients ? (largest + sent) * 8 : 0);
  return shard_gradients ? (open * (4 + rounded)) + (sent * (4 - rounded)) : all * rounded;
}

}  // namespace

StateBytes predict_state_bytes(const ParameterStore& store, at::ScalarType precision,
                               const ParallelOptions& options, int ranks,
                               const OptimizerOptions& optimizer) {
  const int shards = options.shards(ranks);
  const bool by_block = options.shards_weights() && shards > 1;
  const bool shard_gradients = options.gradients(1).shard_gradients;
  const uint64_t element = at::elementSize(precision);
  StateBytes bytes;
  for (const Parameter& parameter : store.all()) {
    if (parameter.is_frozen() && !(by_block && parameter.block()))
      bytes.weights += parameter.padded_numel() * (parameter.spec().fp32 ? 4 : element);
  }
  std::vector<uint64_t> gathered(store.block_order().blocks.size());
  const auto add_weights = [&](const Bucket& bucket) {
    const uint64_t whole = bucket.extent * (bucket.fp32 ? 4 : element);
    bytes.weights += bucket.block ? whole / shards : whole;
    if (bucket.block) gathered[*bucket.block] += whole;
  };
  if (by_block) std::ranges::for_each(plan_frozen_buckets(store.all(), shards), add_weights);
  uint64_t all = 0;
  const std::vector<Bucket> buckets = plan_buckets(store.all(), shards, by_block);
  bytes.optimizer = bytes.saved =
      4 * variance_elements(store, buckets, shards, optimizer.is_muon());
  for (const Bucket& bucket : buckets) {
    add_weights(bucket);
    const uint64_t part = bucket.extent / shards;
    const bool is_own_master = bucket.fp32 || precision == at::kFloat;
    const uint64_t saved = part * (optimizer.ema_decay > 0 ? 12 : 8);
    bytes.optimizer += saved - (is_own_master ? part * 4 : 0);
    bytes.saved += saved;
    const uint64_t kept = shard_gradients ? part : bucket.extent;
    bytes.gradients += options.exact ? (kept * 8) + (part * 4) : kept * 4;
    all += bucket.extent;
  }
  bytes.gathered = largest_pair(gathered, store.block_order().forward);
  bytes.in_flight = bytes_in_flight(
      by_block ? passing_by_block(buckets, store.block_order()) : passing_by_size(buckets), all,
      options, ranks);
  return bytes;
}

double predict_exchange_bytes(const ParameterStore& store, at::ScalarType precision,
                              const ParallelOptions& options, int ranks,
                              int64_t accumulation_steps) {
  const int shards = options.shards(ranks);
  const int replicas = ranks / shards;
  const BlockOrder& order = store.block_order();
  const int64_t gradient = options.exact ? 8 : options.reduce_precision == "bf16" ? 2 : 4;
  int64_t trained = 0;
  int64_t gathered = 0;
  for (const Parameter& parameter : store.all()) {
    int64_t gathers = parameter.is_frozen() ? 0 : 1;
    if (const auto block = parameter.block(); block && options.shards_weights()) {
      gathers = accumulation_steps * (std::ranges::count(order.forward, *block) +
                                      (order.blocks[*block].is_table ? 0 : 1));
    }
    gathered += gathers * parameter.extent() *
                static_cast<int64_t>(parameter.spec().fp32 ? 4 : at::elementSize(precision));
    if (!parameter.is_frozen()) trained += parameter.extent() * gradient;
  }
  const int64_t scattered = trained * (options.shards_gradients() ? accumulation_steps : 1);
  return (static_cast<double>(scattered + gathered) * (shards - 1) / shards) +
         (2.0 * static_cast<double>(trained) * (replicas - 1) / ranks);
}

}  // namespace phasor
