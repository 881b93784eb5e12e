#include "platform/check/trial.h"

#include <ATen/ATen.h>
#include <torch/csrc/autograd/autograd.h>

#include "platform/parameters/gradients.h"

namespace phasor::ops {

at::Tensor Trial::noise(at::IntArrayRef shape) {
  return random_normal(shape, RandomKey(++draws_)).to(device_);
}

at::Tensor Trial::integers(at::IntArrayRef shape, int64_t low, int64_t high) {
  const at::Tensor large = random_normal(shape, RandomKey(++draws_)).mul(1e6).to(at::kLong);
  return (large.remainder(high - low) + low).to(device_);
}

at::Tensor Trial::input(const at::Tensor& values) {
  return inputs_.emplace_back(values.detach().requires_grad_());
}

TensorList Trial::run(const std::vector<ParameterSpec>& specs,
                      const std::function<TensorList(Trial&)>& op) {
  for (ParameterSpec spec : specs) {
    spec.initializer = normal(0.5);
    store_.add(spec);
  }
  store_.allocate(device_, precision_);
  store_.initialize(0);
  const Gradients gradients(store_, make_collective({}, device_));
  // Starts above zero, to catch an op that overwrites a gradient instead of adding to it.
  for (const at::Tensor& sum : gradients.sums()) sum.fill_(0.25);

  TensorList results = op(*this);
  TensorList roots;
  TensorList seeds;
  for (const at::Tensor& output : results) {
    if (!output.requires_grad()) continue;
    roots.push_back(output);
    seeds.push_back(noise(output.sizes()).to(output.scalar_type()));
  }
  if (!roots.empty()) torch::autograd::backward(roots, seeds);
  for (const at::Tensor& leaf : inputs_) results.push_back(leaf.grad());
  for (const Parameter& parameter : store_.all()) {
    results.push_back(parameter.padded_view(gradients.sums()[parameter.bucket()]));
  }
  return results;
}

}  // namespace phasor::ops
