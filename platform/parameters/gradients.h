#pragma once

#include <deque>
#include <memory>
#include <vector>

#include "platform/parameters/store.h"

namespace phasor {

struct GradientOptions {
  /// Sums over the ranks after every round and keeps only this rank's part, so that no accumulator
  /// spans the model (ZeRO's stage 2). Otherwise it sums once, in the step's last round.
  bool shard_gradients = false;
  /// Rounds gradients to bf16 for their way between ranks.
  bool reduce_in_bf16 = false;
  /// Above 0, adds up in fixed point, so that the order of the terms changes no bit. It is the
  /// number of micro-batches in a global batch, which share the range.
  int64_t exact_terms = 0;
};

/// The sink of data-parallel training. It sums gradients over the ranks, bucket by bucket, while
/// backward still runs, and leaves each rank those of the master weights that it owns.
///
/// A step has the same number of rounds on every rank. A round is a micro-batch, or nothing: all
/// ranks exchange the same buckets, last first, whatever they computed.
class Gradients final : public GradientSink {
 public:
  /// Connects itself to an allocated store.
  Gradients(ParameterStore& store, std::shared_ptr<Collective> collective,
            GradientOptions options = {});
  Gradients(const Gradients&) = delete;
  Gradients& operator=(const Gradients&) = delete;
  ~Gradients() override;

  /// Runs a round's backward pass. Work issued after the last round sees the step's `sums`.
  void round(bool is_last, const std::function<void()>& backward);

  /// fp32. Their reader zeroes them for the next step.
  const Parts& sums() const { return sums_; }
  /// Of the whole gradient, as a float64 scalar on the device. NaN if a gradient was outside the
  /// range of fixed point. Collective, and once a step.
  at::Tensor norm();

  const ParameterStore& store() const { return store_; }

  /// The memory that it holds between steps, and the most that it has held beside that.
  uint64_t kept_bytes() const;
  uint64_t peak_passing_bytes() const { return peak_passing_bytes_; }

  void announce(const Parameter& parameter) override;
  at::Tensor accumulator(const Parameter& parameter) override;
  void delivered(const Parameter& parameter) override;

  /// How many buckets may be on their way before `shard_gradients` waits for the oldest.
  static constexpr size_t kMostInFlight = 2;

 private:
  /// Each tensor spans the bucket. Those that the options do not keep exist only while in use.
  struct GradientBucket {
    int64_t open_uses = 0;
    at::Tensor floating;  ///< What ops add to.
    at::Tensor fixed;
    at::Tensor sent;
    Collective::Ticket ticket = 0;
  };

  bool is_exact() const { return options_.exact_terms > 0; }
  bool keeps_floating() const { return !options_.shard_gradients && !is_exact(); }
  at::Tensor& with_zeros(at::Tensor& tensor, size_t bucket, at::ScalarType type);
  void close_ready_buckets();
  void close(size_t bucket);
  void wait_for_oldest();
  void note_memory();

  ParameterStore& store_;
  std::shared_ptr<Collective> collective_;
  GradientOptions options_;
  std::vector<GradientBucket> buckets_;  // by bucket
  Parts sums_;
  Parts fixed_sums_;     // with `shard_gradients` in fixed point
  at::Tensor overflow_;  // int64 [1]
  std::deque<size_t> in_flight_;
  size_t open_;  // buckets below this are not yet closed in this round
  bool in_backward_ = false;
  bool is_last_round_ = false;
  uint64_t peak_passing_bytes_ = 0;
};

}  // namespace phasor
