#include "platform/optim/optimizer.h"

#include <ATen/ATen.h>

#include "platform/profile/span.h"

namespace phasor {

Optimizer::Optimizer(OptimizerOptions options, ParameterStore& store,
                     const std::vector<ParameterGroup>& groups)
    : options_(std::move(options)),
      unit_lr_(options_.lr > 0 ? options_.lr : 1),
      store_(store),
      blocks_(store, groups, unit_lr_),
      rule_(update_rules().at(options_.name)(options_, store, blocks_)),
      ema_(options_.ema_decay > 0 ? store.zero_parts(at::kFloat) : Parts()) {}

at::Tensor Optimizer::step(int64_t number, double factor, Gradients& gradients) {
  const profile::Span span(profile::Phase::Update);
  at::Tensor norm = gradients.norm();
  const at::Tensor scale =
      options_.clip > 0 ? (options_.clip / (norm + 1e-6)).clamp_max(1) : at::ones_like(norm);
  const ops::UpdateStep step{.number = number,
                             .learning_rate = unit_lr_ * factor,
                             .beta1 = options_.betas.at(0),
                             .beta2 = options_.betas.at(1),
                             .epsilon = options_.eps,
                             .momentum = options_.muon_momentum,
                             .gradient_scale = at::where(norm.isfinite(), scale, -1).to(at::kFloat),
                             .ema_rate = 1 - options_.ema_decay};
  std::vector<ops::UpdateSlices> buckets;
  buckets.reserve(store_.buckets().size());
  for (size_t bucket = 0; bucket < store_.buckets().size(); ++bucket) {
    buckets.push_back({.master = store_.master()[bucket],
                       .gradient = gradients.sums()[bucket],
                       .compute = store_.compute(bucket),
                       .weight_decays = blocks_.in_bucket(blocks_.weight_decays, bucket),
                       .lr_scales = blocks_.in_bucket(blocks_.lr_scales, bucket),
                       .ema = has_ema() ? ema_[bucket] : at::Tensor()});
  }
  rule_->step(std::move(buckets), step, gradients.collective(), [&](size_t bucket) {
    store_.clamp_to_bounds(bucket, has_ema() ? ema_[bucket] : at::Tensor());
    store_.start_all_gather(bucket);
  });
  return norm;
}

std::map<std::string, NamedPieces> Optimizer::state() const {
  std::map<std::string, NamedPieces> groups = rule_->state();
  if (has_ema()) groups[kEmaGroup] = store_.pieces(ema_);
  return groups;
}

uint64_t Optimizer::bytes() const {
  uint64_t total = rule_->bytes() + bytes_of(ema_);
  for (size_t bucket = 0; bucket < store_.buckets().size(); ++bucket) {
    const at::Tensor& master = store_.master()[bucket];
    if (!master.is_alias_of(store_.compute(bucket))) total += master.nbytes();
  }
  return total;
}

void Optimizer::reset_ema() const {
  for (size_t bucket = 0; bucket < ema_.size(); ++bucket)
    ema_[bucket].copy_(store_.master()[bucket]);
}

void Optimizer::with_ema(const std::function<void()>& work) const {
  // Allocated first, so that a lack of memory cannot leave the weights half swapped.
  const at::Tensor room =
      ema_.empty() ? at::Tensor()
                   : at::empty_like(*std::ranges::max_element(ema_, {}, &at::Tensor::numel));
  const auto swap = [&] {
    store_.await_all();
    for (size_t bucket = 0; bucket < ema_.size(); ++bucket) {
      const at::Tensor held = room.narrow(0, 0, ema_[bucket].numel()).copy_(ema_[bucket]);
      ema_[bucket].copy_(store_.master()[bucket]);
      store_.master()[bucket].copy_(held);
    }
  };
  swap();
  try {
    store_.refresh_compute_weights();
    work();
  } catch (...) {
    swap();
    throw;
  }
  swap();
  store_.refresh_compute_weights();
}

}  // namespace phasor
