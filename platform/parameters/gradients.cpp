#include "platform/parameters/gradients.h"

#include <ATen/ATen.h>

#include "platform/ops/fixed_point/fixed_point.h"
#include "platform/profile/span.h"

namespace phasor {

Gradients::Gradients(ParameterStore& store, std::shared_ptr<Collective> collective,
                     GradientOptions options)
    : store_(store),
      collective_(std::move(collective)),
      options_(options),
      lanes_(store.buckets().size()),
      overflow_(at::zeros({1}, at::device(store.device()).dtype(at::kLong))),
      open_(lanes_.size()) {
  if (collective_->size() == 1) options_.bf16_exchange = false;
  if (!keeps_floating()) sums_ = store.zero_parts(at::kFloat);
  if (is_exact() && options_.every_round) fixed_sums_ = store.zero_parts(at::kLong);
  for (size_t bucket = 0; bucket < lanes_.size() && !options_.every_round; ++bucket) {
    if (is_exact()) {
      with_zeros(lanes_[bucket].fixed, bucket, at::kLong);
    } else {
      sums_.push_back(store.own_part(with_zeros(lanes_[bucket].floating, bucket, at::kFloat)));
    }
  }
  store_.connect(this);
}

Gradients::~Gradients() { store_.connect(nullptr); }

at::Tensor& Gradients::with_zeros(at::Tensor& tensor, size_t bucket, at::ScalarType type) {
  if (!tensor.defined()) {
    tensor = at::zeros({store_.buckets()[bucket].extent}, at::device(store_.device()).dtype(type));
    note_memory();
  }
  return tensor;
}

void Gradients::announce(const Parameter& parameter) { ++lanes_[parameter.bucket()].open_uses; }

at::Tensor Gradients::accumulator(const Parameter& parameter) {
  const size_t bucket = parameter.bucket();
  TORCH_CHECK(bucket < open_, "the gradient of ", parameter.spec().name,
              " came unannounced, after its bucket was summed");
  return parameter.padded_view(with_zeros(lanes_[bucket].floating, bucket, at::kFloat));
}

void Gradients::delivered(const Parameter& parameter) {
  --lanes_[parameter.bucket()].open_uses;
  if (in_backward_) close_ready_buckets();
}

void Gradients::round(bool is_last, const std::function<void()>& backward) {
  is_last_round_ = is_last;
  in_backward_ = true;
  close_ready_buckets();
  backward();
  // A use that the loss does not depend on never delivers.
  for (Lane& lane : lanes_) lane.open_uses = 0;
  close_ready_buckets();
  in_backward_ = false;
  open_ = lanes_.size();
  if (!is_last) return;
  while (!in_flight_.empty()) land_oldest();
  for (size_t bucket = 0; bucket < fixed_sums_.size(); ++bucket) {
    ops::take_fixed(fixed_sums_[bucket], sums_[bucket]);
    fixed_sums_[bucket].zero_();
  }
}

void Gradients::close_ready_buckets() {
  while (open_ > 0 && lanes_[open_ - 1].open_uses == 0) close(--open_);
}

void Gradients::close(size_t bucket) {
  const profile::Span span("close a bucket", profile::Part::Optimizer);
  Lane& lane = lanes_[bucket];
  if (is_exact() && lane.floating.defined()) {
    ops::add_fixed(with_zeros(lane.fixed, bucket, at::kLong), lane.floating, options_.exact_terms,
                   overflow_);
    lane.floating.reset();
  }
  if (!options_.every_round && !is_last_round_) return;

  while (lane.sent.defined() || (options_.every_round && in_flight_.size() >= kMostInFlight)) {
    land_oldest();
  }
  at::Tensor& total = is_exact() ? with_zeros(lane.fixed, bucket, at::kLong)
                                 : with_zeros(lane.floating, bucket, at::kFloat);
  lane.sent = options_.bf16_exchange ? total.to(at::kBFloat16) : total;
  note_memory();
  if (options_.every_round) total.reset();
  lane.ticket =
      collective_->start(store_.is_sharded() ? Exchange::ScatterSum : Exchange::Sum, lane.sent);
  in_flight_.push_back(bucket);
}

void Gradients::land_oldest() {
  const size_t bucket = in_flight_.front();
  in_flight_.pop_front();
  Lane& lane = lanes_[bucket];
  collective_->wait(lane.ticket);
  const at::Tensor own = store_.own_part(std::exchange(lane.sent, {}));
  if (options_.every_round) {
    (is_exact() ? fixed_sums_ : sums_)[bucket].add_(own);
  } else if (is_exact()) {
    ops::take_fixed(own, sums_[bucket]);
    lane.fixed.zero_();
  } else {
    if (options_.bf16_exchange) sums_[bucket].copy_(own);
    const int64_t first = sums_[bucket].storage_offset();
    lane.floating.slice(0, 0, first).zero_();
    lane.floating.slice(0, first + own.numel()).zero_();
  }
}

at::Tensor Gradients::norm() {
  if (is_exact()) {
    const at::Tensor squares = ops::fixed_sum_of_squares(sums_);
    store_.sum_over_shards(squares);
    collective_->wait(collective_->start(Exchange::Sum, overflow_));
    const at::Tensor overflowed = overflow_[0] != 0;
    overflow_.zero_();
    return ops::from_limbs(squares).sqrt().masked_fill(overflowed, NAN);
  }
  // Short fp32 sums joined in float64 are accurate.
  std::vector<at::Tensor> norms;
  norms.reserve(sums_.size());
  for (const at::Tensor& part : sums_) {
    norms.push_back(at::linalg_vector_norm(part.view({-1, kPartAlignment}), 2, 1));
  }
  const at::Tensor squares = at::cat(norms).to(at::kDouble).square().sum();
  store_.sum_over_shards(squares);
  return squares.sqrt();
}

uint64_t Gradients::kept_bytes() const {
  uint64_t bytes = 0;
  for (size_t bucket = 0; bucket < lanes_.size(); ++bucket) {
    bytes += sums_[bucket].storage().nbytes();
    if (is_exact())
      bytes += (options_.every_round ? fixed_sums_[bucket] : lanes_[bucket].fixed).nbytes();
  }
  return bytes;
}

void Gradients::note_memory() {
  uint64_t bytes = 0;
  for (const Lane& lane : lanes_) {
    if (lane.floating.defined() && !keeps_floating()) bytes += lane.floating.nbytes();
    if (lane.fixed.defined() && options_.every_round) bytes += lane.fixed.nbytes();
    if (lane.sent.defined() && !lane.sent.is_same(lane.floating) &&
        !lane.sent.is_same(lane.fixed)) {
      bytes += lane.sent.nbytes();
    }
  }
  peak_passing_bytes_ = std::max(peak_passing_bytes_, bytes);
}

}  // namespace phasor
