#include "platform/parameters/gradients.h"

#include <ATen/ATen.h>

#include "platform/parameters/fixed_point/fixed_point.h"
#include "platform/profile/span.h"

namespace phasor {

Gradients::Gradients(ParameterStore& store, std::shared_ptr<Collective> all_ranks,
                     GradientOptions options)
    : store_(store),
      all_ranks_(std::move(all_ranks)),
      options_(options),
      buckets_(store.buckets().size()),
      overflow_(at::zeros({1}, at::device(store.device()).dtype(at::kLong))),
      open_(buckets_.size()) {
  if (all_ranks_->size() == 1) options_.reduce_in_bf16 = false;
  if (!keeps_floating()) sums_ = store.zero_parts(at::kFloat);
  if (is_exact() && options_.shard_gradients) fixed_sums_ = store.zero_parts(at::kLong);
  for (size_t bucket = 0; bucket < buckets_.size() && !options_.shard_gradients; ++bucket) {
    if (is_exact()) {
      with_zeros(buckets_[bucket].fixed, bucket, at::kLong);
    } else {
      sums_.push_back(store.own_shard(with_zeros(buckets_[bucket].floating, bucket, at::kFloat)));
    }
  }
  store_.connect(this);
}

Gradients::~Gradients() { store_.connect(nullptr); }

at::Tensor Gradients::empty_bucket(size_t bucket, at::ScalarType type) const {
  return at::empty({store_.buckets()[bucket].extent}, at::device(store_.device()).dtype(type));
}

at::Tensor& Gradients::with_zeros(at::Tensor& tensor, size_t bucket, at::ScalarType type) {
  if (!tensor.defined()) {
    tensor = empty_bucket(bucket, type).zero_();
    note_memory();
  }
  return tensor;
}

void Gradients::announce(const Parameter& parameter) {
  ++buckets_[parameter.bucket()].open_uses;
  const std::optional<size_t> block = parameter.block();
  if (store_.gathers() != nullptr && block && !store_.block_order().blocks[*block].is_table &&
      !announced_.insert(parameter.index()).second)
    last_repeated_ = std::max(last_repeated_, *block);
}

// A new buffer leaves the matrices to the matmuls that will write them. All else is small, and is
// zeroed in one call: vectors, the parameters that compute in fp32, and the gaps.
Gradients::GradientBucket& Gradients::open_bucket_of(const Parameter& parameter) {
  const size_t bucket = parameter.bucket();
  TORCH_CHECK(bucket < open_, "the gradient of ", parameter.spec().name,
              " came unannounced, after its bucket was summed");
  GradientBucket& state = buckets_[bucket];
  if (state.floating.defined()) return state;
  const at::Tensor buffer = empty_bucket(bucket, at::kFloat);
  std::set<size_t> matrices;
  std::vector<at::Tensor> rest;
  int64_t end = 0;
  for (const auto& [index, offset] : store_.buckets()[bucket].members) {
    const Parameter& member = store_.all()[index];
    if (member.spec().shape.size() < 2 || member.spec().fp32) continue;
    matrices.insert(index);
    if (end < offset) rest.push_back(buffer.slice(0, end, offset));
    end = offset + member.padded_numel();
  }
  if (end < buffer.numel()) rest.push_back(buffer.slice(0, end));
  if (!rest.empty()) at::_foreach_zero_(rest);
  state.floating = buffer;
  state.unwritten = std::move(matrices);
  note_memory();
  return state;
}

void Gradients::zero_unwritten(GradientBucket& state) const {
  for (const size_t index : state.unwritten)
    store_.all()[index].padded_view(state.floating).zero_();
  state.unwritten.clear();
}

at::Tensor Gradients::claim_unwritten(const Parameter& parameter) {
  GradientBucket& state = open_bucket_of(parameter);
  if (state.unwritten.erase(parameter.index()) == 0) return {};
  return parameter.padded_view(state.floating);
}

at::Tensor Gradients::accumulator(const Parameter& parameter) {
  const at::Tensor unwritten = claim_unwritten(parameter);
  return unwritten.defined() ? unwritten.zero_()
                             : parameter.padded_view(buckets_[parameter.bucket()].floating);
}

void Gradients::delivered(const Parameter& parameter) {
  --buckets_[parameter.bucket()].open_uses;
  if (in_backward_) close_ready_buckets();
}

void Gradients::reached(size_t block) {
  while (open_ > 0 && store_.buckets()[open_ - 1].block > std::max(block, last_repeated_))
    close(--open_);
}

void Gradients::accumulate(bool is_last, const std::function<void()>& backward) {
  is_last_step_ = is_last;
  in_backward_ = true;
  if (store_.gathers() != nullptr)
    last_repeated_ = collective().ranks().all_reduce_max(static_cast<int64_t>(last_repeated_));
  close_ready_buckets();
  backward();
  announced_.clear();
  last_repeated_ = 0;
  // A use that the loss does not depend on never delivers.
  for (GradientBucket& state : buckets_) state.open_uses = 0;
  while (open_ > 0) close(--open_);
  in_backward_ = false;
  open_ = buckets_.size();
  if (!is_last) return;
  while (!in_flight_.empty()) wait_for_oldest();
  for (size_t bucket = buckets_.size(); bucket-- > 0 && store_.sharding().replicas;) {
    store_.sharding().replicas->wait(buckets_[bucket].ticket);
    settle(bucket);
  }
}

void Gradients::close_ready_buckets() {
  // Between the gathers of sharded weights, all ranks must reduce at the same points.
  if (store_.gathers() != nullptr) return;
  while (open_ > 0 && buckets_[open_ - 1].open_uses == 0) close(--open_);
}

void Gradients::close(size_t bucket) {
  const profile::Span span("close a bucket", profile::Part::Optimizer);
  GradientBucket& state = buckets_[bucket];
  zero_unwritten(state);
  if (is_exact() && state.floating.defined()) {
    const bool is_new = !state.fixed.defined();
    if (is_new) state.fixed = empty_bucket(bucket, at::kLong);
    note_memory();
    ops::add_fixed(state.fixed, state.floating, options_.exact_terms, overflow_, is_new);
    state.floating.reset();
  }
  if (!options_.shard_gradients && !is_last_step_) return;

  while (state.sent.defined() || in_flight_.size() >= most_in_flight()) wait_for_oldest();
  at::Tensor& total = is_exact() ? with_zeros(state.fixed, bucket, at::kLong)
                                 : with_zeros(state.floating, bucket, at::kFloat);
  state.sent = options_.reduce_in_bf16 ? total.to(at::kBFloat16) : total;
  note_memory();
  if (options_.shard_gradients) total.reset();
  state.is_final = is_last_step_;
  state.ticket = collective().start(
      store_.is_sharded() ? CollectiveOp::ReduceScatter : CollectiveOp::AllReduce, state.sent);
  in_flight_.push_back(bucket);
}

size_t Gradients::most_in_flight() const {
  if (store_.gathers() != nullptr) return 1;
  // A bucket goes on to the other groups only once this rank has waited for it.
  return options_.shard_gradients || store_.sharding().replicas ? kMostInFlight : SIZE_MAX;
}

void Gradients::wait_for_oldest() {
  const size_t bucket = in_flight_.front();
  in_flight_.pop_front();
  GradientBucket& state = buckets_[bucket];
  collective().wait(state.ticket);
  at::Tensor own = store_.own_shard(std::exchange(state.sent, {}));
  if (options_.shard_gradients) own = (is_exact() ? fixed_sums_ : sums_)[bucket].add_(own);
  if (!state.is_final) return;
  state.total = own;
  if (const std::shared_ptr<Collective>& replicas = store_.sharding().replicas) {
    if (options_.reduce_in_bf16) state.total = own.to(at::kBFloat16);
    state.ticket = replicas->start(CollectiveOp::AllReduce, state.total);
  } else {
    settle(bucket);
  }
}

// Leaves the step's sum in `sums_`, and zeros in the buffers that the next step adds to.
void Gradients::settle(size_t bucket) {
  GradientBucket& state = buckets_[bucket];
  const at::Tensor total = std::exchange(state.total, {});
  if (is_exact()) {
    ops::take_fixed(total, sums_[bucket]);
    (options_.shard_gradients ? fixed_sums_[bucket] : state.fixed).zero_();
    return;
  }
  if (total.scalar_type() != at::kFloat) sums_[bucket].copy_(total);
  if (options_.shard_gradients) return;
  const int64_t first = sums_[bucket].storage_offset();
  state.floating.slice(0, 0, first).zero_();
  state.floating.slice(0, first + total.numel()).zero_();
}

void Gradients::discard() {
  for (const at::Tensor& sum : sums_) sum.zero_();
  overflow_.zero_();
}

at::Tensor Gradients::norm() {
  if (is_exact()) {
    const at::Tensor squares = ops::fixed_sum_of_squares(sums_);
    store_.all_reduce_shards(squares);
    all_ranks_->wait(all_ranks_->start(CollectiveOp::AllReduce, overflow_));
    const at::Tensor overflowed = overflow_[0] != 0;
    overflow_.zero_();
    return ops::from_limbs(squares).sqrt().masked_fill(overflowed, NAN);
  }
  // Short fp32 sums joined in float64 are accurate.
  std::vector<at::Tensor> norms;
  norms.reserve(sums_.size());
  for (const at::Tensor& part : sums_) {
    norms.push_back(at::linalg_vector_norm(part.view({-1, kShardAlignment}), 2, 1));
  }
  const at::Tensor squares = at::cat(norms).to(at::kDouble).square().sum();
  store_.all_reduce_shards(squares);
  return squares.sqrt();
}

uint64_t Gradients::kept_bytes() const {
  uint64_t bytes = 0;
  for (size_t bucket = 0; bucket < buckets_.size(); ++bucket) {
    bytes += sums_[bucket].storage().nbytes();
    if (is_exact())
      bytes += (options_.shard_gradients ? fixed_sums_[bucket] : buckets_[bucket].fixed).nbytes();
  }
  return bytes;
}

void Gradients::note_memory() {
  uint64_t bytes = 0;
  for (const GradientBucket& state : buckets_) {
    if (state.floating.defined() && !keeps_floating()) bytes += state.floating.nbytes();
    if (state.fixed.defined() && options_.shard_gradients) bytes += state.fixed.nbytes();
    if (state.sent.defined() && !state.sent.is_same(state.floating) &&
        !state.sent.is_same(state.fixed)) {
      bytes += state.sent.nbytes();
    }
  }
  peak_passing_bytes_ = std::max(peak_passing_bytes_, bytes);
}

}  // namespace phasor
