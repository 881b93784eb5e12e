#include "platform/train/optimizer.h"

#include <ATen/ATen.h>

#include "platform/ops/adamw/adamw.h"

namespace phasor {
namespace {

/// Short fp32 sums joined in float64: accurate, and the same for any number of threads.
at::Tensor norm_of(const at::Tensor& flat) {
  const at::Tensor norms = at::linalg_vector_norm(flat.view({-1, kBufferAlignment}), 2, 1);
  return norms.to(at::kDouble).norm();
}

}  // namespace

void OptimizerOptions::declare(Keys& keys) {
  keys.add("optimizer.name", name, "The update rule").one_of({"adamw"});
  keys.add("optimizer.lr", lr, "The peak learning rate").at_least(0);
  keys.add("optimizer.betas", betas, "The decay rates of the two moments").at_least(0).below(1);
  keys.add("optimizer.eps", eps, "Added to the root of the second moment").between(1e-30, 1);
  keys.add("optimizer.weight_decay", weight_decay, "Of matrices and embedding tables").at_least(0);
  keys.add("optimizer.clip", clip, "The largest gradient norm; 0 does not clip").at_least(0);
}

Optimizer::Optimizer(OptimizerOptions options, const ParameterStore& store)
    : options_(std::move(options)),
      store_(store),
      mean_(at::zeros_like(store.master())),
      variance_(at::zeros_like(store.master())),
      decays_(at::zeros({store.extent() / kSliceAlignment}, at::kBool)) {
  for (const Parameter& parameter : store.all()) {
    decays_.narrow(0, parameter.offset() / kSliceAlignment, parameter.extent() / kSliceAlignment)
        .fill_(parameter.spec().decays);
  }
  decays_ = decays_.to(mean_.device());
}

at::Tensor Optimizer::step(int64_t number, double factor, const at::Tensor& gradient) {
  at::Tensor norm = norm_of(gradient);
  const at::Tensor scale =
      options_.clip > 0 ? (options_.clip / (norm + 1e-6)).clamp_max(1) : at::ones_like(norm);
  ops::adamw({store_.master(), gradient, mean_, variance_, store_.compute(), decays_},
             {.number = number,
              .learning_rate = options_.lr * factor,
              .beta1 = options_.betas.at(0),
              .beta2 = options_.betas.at(1),
              .epsilon = options_.eps,
              .weight_decay = options_.weight_decay,
              .gradient_scale = scale.to(at::kFloat)});
  return norm;
}

std::map<std::string, at::Tensor> Optimizer::state() const {
  return {{"adam_mean", mean_}, {"adam_variance", variance_}};
}

}  // namespace phasor
