#include "platform/ops/linear/linear.h"

#include <ATen/ATen.h>

#include "platform/ops/forms.h"
#include "platform/parameters/backward.h"

namespace phasor::ops {

void add_product(at::Tensor& sum, const at::Tensor& left, const at::Tensor& right) {
  if (left.is_cuda() && left.scalar_type() != at::kFloat) {
    at::addmm_out(sum, sum, left, right, at::kFloat);
  } else {
    sum.addmm_(left.to(at::kFloat), right.to(at::kFloat));
  }
}

at::Tensor linear(const at::Tensor& input, const Parameter& weight, const Parameter* bias) {
  if (!is_fused(Op::Linear)) {
    return at::linear(input, weight.use(), bias != nullptr ? bias->use() : at::Tensor());
  }
  weight.announce();
  if (bias != nullptr) bias->announce();
  return with_backward(
      {input, weight.value()},
      [&] {
        const at::Tensor offset = bias != nullptr ? bias->value() : at::Tensor();
        // A view made here could not be changed in place afterwards.
        return Forward{{at::linear(input, weight.value(), offset).variable_data()}, {input}};
      },
      [&weight, bias](const TensorList& gradients, const TensorList& saved) {
        const at::Tensor rows = saved[0].flatten(0, -2);
        const at::Tensor gradient = gradients[0].flatten(0, -2);
        const at::Tensor input_gradient = gradient.mm(weight.value()).view(saved[0].sizes());
        weight.deliver([&](at::Tensor& sum) { add_product(sum, gradient.t(), rows); });
        if (bias != nullptr) {
          bias->deliver([&](at::Tensor& sum) { sum.add_(gradient.sum(0, false, at::kFloat)); });
        }
        return TensorList{input_gradient, {}};
      })[0];
}

}  // namespace phasor::ops
