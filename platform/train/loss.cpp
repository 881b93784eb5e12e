#include "platform/train/loss.h"

#include <ATen/ATen.h>
#include <torch/csrc/autograd/autograd.h>

namespace phasor {

double Loss::scale(const std::string& term) const {
  const auto count = counts_.find(term);
  TORCH_CHECK(count != counts_.end(), "the loss term ", term, " was not declared");
  return count->second == 0 ? 0 : 1 / static_cast<double>(count->second);
}

void Loss::add(const std::string& term, const at::Tensor& sum) {
  add(term, sum, sum, at::full_like(sum, scale(term)));
}

void Loss::add(const std::string& term, const at::Tensor& sum, const at::Tensor& input,
               const at::Tensor& gradient) {
  at::Tensor& total = sums_[term];
  const at::Tensor value = sum.detach().to(at::kDouble);
  total = total.defined() ? total + value : value;
  if (!input.requires_grad()) return;
  roots_.push_back(input);
  seeds_.push_back(gradient);
}

void Loss::backward() {
  if (roots_.empty()) return;
  torch::autograd::backward(std::exchange(roots_, {}), std::exchange(seeds_, {}));
}

double Loss::local_value(const std::string& term) const {
  const auto sum = sums_.find(term);
  return sum == sums_.end() ? 0 : sum->second.item<double>() * scale(term);
}

}  // namespace phasor
