#include "platform/train/optimizer.h"

#include <ATen/ATen.h>

#include "platform/ops/adamw/adamw.h"

namespace phasor {

void OptimizerOptions::declare(Keys& keys) {
  keys.add("optimizer.name", name, "The update rule").one_of({"adamw"});
  keys.add("optimizer.lr", lr, "The peak learning rate").at_least(0);
  keys.add("optimizer.betas", betas, "The decay rates of the two moments").at_least(0).below(1);
  keys.add("optimizer.eps", eps, "Added to the root of the second moment").between(1e-30, 1);
  keys.add("optimizer.weight_decay", weight_decay, "Of matrices and embedding tables").at_least(0);
  keys.add("optimizer.clip", clip, "The largest gradient norm; 0 does not clip").at_least(0);
}

Optimizer::Optimizer(OptimizerOptions options, ParameterStore& store)
    : options_(std::move(options)),
      store_(store),
      mean_(store.zero_parts(at::kFloat)),
      variance_(store.zero_parts(at::kFloat)) {
  for (const Bucket& bucket : store.buckets()) {
    const at::Tensor decays = at::zeros({bucket.extent / kSliceAlignment}, at::kBool);
    for (const auto& [index, offset] : bucket.members) {
      const Parameter& parameter = store.all()[index];
      decays.narrow(0, offset / kSliceAlignment, parameter.extent() / kSliceAlignment)
          .fill_(parameter.spec().decays);
    }
    decays_.push_back(store.own_part(decays).to(store.device()));
  }
}

at::Tensor Optimizer::step(int64_t number, double factor, Gradients& gradients) {
  at::Tensor norm = gradients.norm();
  const at::Tensor scale =
      options_.clip > 0 ? (options_.clip / (norm + 1e-6)).clamp_max(1) : at::ones_like(norm);
  const ops::AdamWStep step{.number = number,
                            .learning_rate = options_.lr * factor,
                            .beta1 = options_.betas.at(0),
                            .beta2 = options_.betas.at(1),
                            .epsilon = options_.eps,
                            .weight_decay = options_.weight_decay,
                            .gradient_scale = scale.to(at::kFloat)};
  for (size_t bucket = 0; bucket < decays_.size(); ++bucket) {
    ops::adamw({store_.master()[bucket], gradients.sums()[bucket], mean_[bucket], variance_[bucket],
                store_.own_part(store_.compute(bucket)), decays_[bucket]},
               step);
    store_.share(bucket);
  }
  return norm;
}

std::map<std::string, Parts> Optimizer::state() const {
  return {{"adam_mean", mean_}, {"adam_variance", variance_}};
}

uint64_t Optimizer::bytes() const {
  uint64_t total = 0;
  for (size_t bucket = 0; bucket < mean_.size(); ++bucket) {
    const at::Tensor& master = store_.master()[bucket];
    total += mean_[bucket].nbytes() + variance_[bucket].nbytes();
    if (!master.is_alias_of(store_.compute(bucket))) total += master.nbytes();
  }
  return total;
}

}  // namespace phasor
