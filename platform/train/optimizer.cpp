#include "platform/train/optimizer.h"

#include <ATen/ATen.h>

#include "platform/ops/fixed_point/fixed_point.h"
#include "platform/profile/span.h"

namespace phasor {

void OptimizerOptions::declare(Keys& keys) {
  keys.add("optimizer.name", name, "The update rule")
      .known_as({"optimizer", "optim", "opt"})
      .one_of({"adamw", "lamb"});
  keys.add("optimizer.lr", lr, "The peak learning rate")
      .known_as({"learning_rate", "max_lr", "base_lr", "peak_lr"})
      .at_least(0);
  keys.add("optimizer.betas", betas, "The decay rates of the two moments")
      .known_as({"beta1", "beta2", "adam_beta1", "adam_beta2", "momentum"})
      .at_least(0)
      .below(1);
  keys.add("optimizer.eps", eps, "Added to the root of the second moment")
      .known_as({"epsilon", "adam_epsilon", "adam_eps"})
      .between(1e-30, 1);
  keys.add("optimizer.weight_decay", weight_decay, "Of matrices and embedding tables")
      .known_as({"wd"})
      .at_least(0);
  keys.add("optimizer.clip", clip, "The largest gradient norm; 0 does not clip")
      .known_as({"grad_clip", "clip_grad", "max_grad_norm", "gradient_clipping", "max_norm",
                 "clip_grad_norm"})
      .at_least(0);
  keys.add("optimizer.layer_decay", layer_decay,
           "Each layer's rate is this times that of the one above")
      .above(0)
      .at_most(1);
  keys.add("optimizer.average", average,
           "The decay per step of a moving average of the weights; 0 keeps none")
      .known_as({"ema", "ema_decay", "model_ema", "model_ema_decay"})
      .at_least(0)
      .below(1);
}

Optimizer::Optimizer(OptimizerOptions options, ParameterStore& store,
                     const std::function<double(const Parameter&, double)>& rate_of)
    : options_(std::move(options)),
      store_(store),
      mean_(store.zero_parts(at::kFloat)),
      variance_(store.zero_parts(at::kFloat)),
      average_(options_.average > 0 ? store.zero_parts(at::kFloat) : Parts()),
      spans_(at::zeros({2, std::ssize(store.all())}, at::kLong)) {
  TensorList owners;
  for (const Bucket& bucket : store.buckets()) {
    // The zeros that fill up a bucket stay zeros, whoever owns them.
    const at::Tensor all = at::zeros({bucket.extent / kSliceAlignment}, at::kLong);
    const at::Tensor own = owners.emplace_back(store.own_part(all));
    const auto own_block = [&](int64_t offset) {
      return first_blocks_.back() +
             std::clamp<int64_t>((offset / kSliceAlignment) - own.storage_offset(), 0, own.numel());
    };
    for (const auto& [index, offset] : bucket.members) {
      const auto number = static_cast<int64_t>(index);
      all.slice(0, offset / kSliceAlignment).fill_(number);
      spans_[0][number] = own_block(offset);
      spans_[1][number] = own_block(offset + store.all()[index].extent());
    }
    first_blocks_.push_back(first_blocks_.back() + own.numel());
  }
  std::vector<int64_t> decays;
  std::vector<double> rates;
  for (const Parameter& parameter : store.all()) {
    decays.push_back(parameter.spec().decays && options_.weight_decay > 0 ? 1 : 0);
    rates.push_back(rate_of ? rate_of(parameter, options_.layer_decay) : 1);
  }
  owners_ = at::cat(owners).to(store.device());
  decays_ = at::tensor(decays).to(store.device(), at::kBool).index_select(0, owners_);
  rates_ = at::tensor(rates).to(store.device(), at::kFloat).index_select(0, owners_);
  spans_ = spans_.to(store.device());
}

ops::UpdateSlices Optimizer::slices(size_t bucket, const Gradients& gradients,
                                    const at::Tensor& rates) const {
  const auto own = [&](const at::Tensor& blocks) {
    return blocks.slice(0, first_blocks_[bucket], first_blocks_[bucket + 1]);
  };
  return {store_.master()[bucket],
          gradients.sums()[bucket],
          mean_[bucket],
          variance_[bucket],
          store_.own_part(store_.compute(bucket)),
          own(decays_),
          own(rates),
          averages() ? average_[bucket] : at::Tensor()};
}

// The sums are in fixed point, so they do not depend on where ranks cut a parameter.
at::Tensor Optimizer::trust_ratios(const at::Tensor& squares) const {
  const at::Tensor limbs = ops::to_limbs(squares.t().contiguous());  // [2, 2, blocks]
  // One long scan uses the whole of a GPU, where four rows would not.
  const at::Tensor running =
      at::constant_pad_nd(limbs, {1, 0}).flatten().cumsum(0).view({2, 2, -1});
  const at::Tensor sums = running.index_select(2, spans_[1]) - running.index_select(2, spans_[0]);
  store_.sum_over_shards(sums);
  const at::Tensor norms = ops::from_limbs(sums).sqrt();
  return at::where(norms.gt(0).all(0), norms[0] / norms[1], 1.0).to(at::kFloat);
}

at::Tensor Optimizer::step(int64_t number, double factor, Gradients& gradients) {
  const profile::Span span(profile::Phase::Update);
  at::Tensor norm = gradients.norm();
  const at::Tensor scale =
      options_.clip > 0 ? (options_.clip / (norm + 1e-6)).clamp_max(1) : at::ones_like(norm);
  const ops::UpdateStep step{.number = number,
                             .learning_rate = options_.lr * factor,
                             .beta1 = options_.betas.at(0),
                             .beta2 = options_.betas.at(1),
                             .epsilon = options_.eps,
                             .weight_decay = options_.weight_decay,
                             .gradient_scale = at::where(norm.isfinite(), scale, -1).to(at::kFloat),
                             .average_rate = 1 - options_.average};
  const bool is_lamb = options_.name == "lamb";
  at::Tensor rates = rates_;
  if (is_lamb) {
    TensorList squares;
    for (size_t bucket = 0; bucket < mean_.size(); ++bucket) {
      squares.push_back(ops::lamb_direction(slices(bucket, gradients, rates), step));
    }
    // As in timm and Apex, a parameter without weight decay takes Adam's step.
    rates =
        rates * at::where(decays_, trust_ratios(at::cat(squares)).index_select(0, owners_), 1.0);
  }
  for (size_t bucket = 0; bucket < mean_.size(); ++bucket) {
    (is_lamb ? ops::lamb_advance : ops::adamw)(slices(bucket, gradients, rates), step);
    store_.share(bucket);
  }
  return norm;
}

std::map<std::string, Parts> Optimizer::state() const {
  std::map<std::string, Parts> groups{{"adam_mean", mean_}, {"adam_variance", variance_}};
  if (averages()) groups[kAverageGroup] = average_;
  return groups;
}

uint64_t Optimizer::bytes() const {
  uint64_t total = 0;
  for (size_t bucket = 0; bucket < mean_.size(); ++bucket) {
    const at::Tensor& master = store_.master()[bucket];
    total += master.nbytes() * (averages() ? 3 : 2);
    if (!master.is_alias_of(store_.compute(bucket))) total += master.nbytes();
  }
  return total;
}

void Optimizer::restart_average() const {
  for (size_t bucket = 0; bucket < average_.size(); ++bucket)
    average_[bucket].copy_(store_.master()[bucket]);
}

void Optimizer::with_average(const std::function<void()>& work) const {
  // Allocated first, so that a lack of memory cannot leave the weights half exchanged.
  const at::Tensor room =
      average_.empty()
          ? at::Tensor()
          : at::empty_like(*std::ranges::max_element(average_, {}, &at::Tensor::numel));
  const auto exchange = [&] {
    store_.await_all();
    for (size_t bucket = 0; bucket < average_.size(); ++bucket) {
      const at::Tensor held = room.narrow(0, 0, average_[bucket].numel()).copy_(average_[bucket]);
      average_[bucket].copy_(store_.master()[bucket]);
      store_.master()[bucket].copy_(held);
    }
  };
  exchange();
  try {
    store_.refresh_compute_weights();
    work();
  } catch (...) {
    exchange();
    throw;
  }
  exchange();
  store_.refresh_compute_weights();
}

}  // namespace phasor
