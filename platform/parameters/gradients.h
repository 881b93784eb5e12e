#pragma once

#include <deque>
#include <memory>
#include <set>
#include <vector>

#include "platform/parameters/store.h"

namespace phasor {

struct GradientOptions {
  /// ZeRO stage 2: reduce-scatters after every accumulation step and keeps only this rank's shard.
  /// Otherwise gradients are reduced once, in the last accumulation step.
  bool shard_gradients = false;
  /// Communicates gradients in bf16.
  bool reduce_in_bf16 = false;
  /// Above 0, accumulates in fixed point, so that the order of the terms changes no bit. It is the
  /// number of micro-batches in a global batch, which share the range.
  int64_t exact_terms = 0;
};

/// Gradient accumulation and data parallelism. Gradients are all-reduced, or reduce-scattered with
/// ZeRO, bucket by bucket while backward still runs. Each rank keeps those of its master weights.
/// If there are several groups of shards, each shard is then all-reduced across them, once a step.
///
/// All ranks take the same number of accumulation steps. Idle ranks still join each reduction, so
/// all reduce the same buckets in the same order, last first.
class Gradients final : public GradientSink {
 public:
  /// Connects itself to an allocated store.
  Gradients(ParameterStore& store, std::shared_ptr<Collective> all_ranks,
            GradientOptions options = {});
  Gradients(const Gradients&) = delete;
  Gradients& operator=(const Gradients&) = delete;
  ~Gradients() override;

  /// One accumulation step: runs `backward`. Work issued after the last one sees the `sums`.
  void accumulate(bool is_last, const std::function<void()>& backward);

  /// The accumulated gradients, in fp32. The optimizer zeroes them for the next step.
  const Parts& sums() const { return sums_; }
  /// Drops the gradients of a step that will not be taken, after its last accumulation step.
  void discard();
  /// The global gradient norm, as a float64 scalar on the device. NaN if a gradient overflowed
  /// fixed point. Collective, and once a step.
  at::Tensor norm();

  const ParameterStore& store() const { return store_; }
  /// The ranks that shard the store, or else all.
  Collective& collective() const {
    return store_.is_sharded() ? *store_.sharding().group : *all_ranks_;
  }

  /// The memory held between steps, and the peak of the temporary buffers on top of it.
  uint64_t kept_bytes() const;
  uint64_t peak_passing_bytes() const { return peak_passing_bytes_; }

  void announce(const Parameter& parameter) override;
  at::Tensor accumulator(const Parameter& parameter) override;
  at::Tensor claim_unwritten(const Parameter& parameter) override;
  void delivered(const Parameter& parameter) override;
  void reached(size_t block) override;

  /// With `shard_gradients`, the most buckets whose reductions may be pending at once. With sharded
  /// weights, whose buckets are whole blocks, it is one.
  static constexpr size_t kMostInFlight = 2;

 private:
  /// Each tensor spans the bucket. Depending on the options, some exist only while in use.
  struct GradientBucket {
    int64_t open_uses = 0;
    at::Tensor floating;         ///< What ops add to.
    std::set<size_t> unwritten;  ///< The parameters whose part of `floating` is uninitialised.
    at::Tensor fixed;
    at::Tensor sent;
    bool is_final = false;  ///< Whether that is of the step's last micro-batch.
    at::Tensor total;       ///< Then this rank's shard of the step's sum.
    Collective::Ticket ticket = 0;
  };

  bool is_exact() const { return options_.exact_terms > 0; }
  bool keeps_floating() const { return !options_.shard_gradients && !is_exact(); }
  at::Tensor& with_zeros(at::Tensor& tensor, size_t bucket, at::ScalarType type);
  at::Tensor empty_bucket(size_t bucket, at::ScalarType type) const;
  GradientBucket& open_bucket_of(const Parameter& parameter);
  void zero_unwritten(GradientBucket& state) const;
  void close_ready_buckets();
  void close(size_t bucket);
  size_t most_in_flight() const;
  void wait_for_oldest();
  void settle(size_t bucket);
  void note_memory();

  ParameterStore& store_;
  std::shared_ptr<Collective> all_ranks_;
  GradientOptions options_;
  std::vector<GradientBucket> buckets_;
  Parts sums_;
  Parts fixed_sums_;     // with `shard_gradients` in fixed point
  at::Tensor overflow_;  // int64 [1]
  std::deque<size_t> in_flight_;
  size_t open_;  // buckets below this index are still open in this accumulation step
  // With sharded weights: the matrices that forward has used, and the last block that it has run
  // more than once, as a detector does for each image. Buckets up to that one stay open to the end.
  std::set<size_t> announced_;
  size_t last_repeated_ = 0;
  bool in_backward_ = false;
  bool is_last_step_ = false;
  uint64_t peak_passing_bytes_ = 0;
};

}  // namespace phasor
