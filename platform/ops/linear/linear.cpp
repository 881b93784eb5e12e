#include "platform/ops/linear/linear.h"

#include <ATen/ATen.h>

#include "platform/device/kernel/forms.h"
#include "platform/ops/column_sums/column_sums.h"
#include "platform/parameters/backward.h"

namespace phasor::ops {
namespace {

constexpr int64_t kBf16Parts = 3;  // of 8 bits each, which make fp32's 24

/// The bf16 matrices whose sum is the fp32 one, stacked along `dim`. The matrix's own `dim` is
/// first filled up to a multiple of 8, as tensor cores need.
at::Tensor as_bf16_terms(const at::Tensor& matrix, int64_t dim) {
  const int64_t fill = round_up(matrix.size(dim), 8) - matrix.size(dim);
  at::Tensor rest = at::constant_pad_nd(matrix, {0, dim == 1 ? fill : 0, 0, dim == 0 ? fill : 0});
  TensorList terms{rest.to(at::kBFloat16)};
  while (std::ssize(terms) < kBf16Parts) terms.push_back(rest.sub_(terms.back()).to(at::kBFloat16));
  return at::stack(terms, dim);
}

at::Tensor fp32_matmul(const at::Tensor& left, const at::Tensor& right) {
  if (left.is_cuda()) return at::mm(left, right, at::kFloat);
  at::Tensor sum = at::empty({left.size(0), right.size(1)}, at::kFloat);
  add_matmul(sum, left, right, /*overwrite=*/true);
  return sum;
}

}  // namespace

at::Tensor precise_linear(const at::Tensor& input, const Parameter& weight) {
  if (input.scalar_type() == at::kFloat) return linear(input, weight);
  if (!is_fused(Op::Linear) || input.scalar_type() != at::kBFloat16) {
    return at::linear(input.to(at::kFloat), weight.use());
  }
  weight.announce();
  const int64_t out = weight.value().size(0);
  return with_backward(
      {input, weight.value()},
      [&] {
        const at::Tensor terms = as_bf16_terms(weight.value(), 0);
        const at::Tensor partials = fp32_matmul(input.flatten(0, -2), terms.flatten(0, 1).t());
        std::vector<int64_t> shape = input.sizes().vec();
        shape.back() = out;
        const at::Tensor sum = partials.unflatten(1, {kBf16Parts, -1}).slice(2, 0, out).sum(1);
        return Forward{{sum.view(shape).variable_data()}, {input, terms[0]}};
      },
      [&weight, out](const TensorList& gradients, const TensorList& saved) {
        const at::Tensor terms = as_bf16_terms(gradients[0].flatten(0, -2), 1);
        const at::Tensor partials = fp32_matmul(terms.flatten(1).t(), saved[0].flatten(0, -2));
        weight.deliver([&](at::Tensor& sum) {
          sum.add_(partials.unflatten(0, {kBf16Parts, -1}).slice(1, 0, out).sum(0));
        });
        return TensorList{ops::matmul(terms.select(1, 0), saved[1]).view(saved[0].sizes()), {}};
      })[0];
}

at::Tensor times_constant(const at::Tensor& input, const at::Tensor& matrix) {
  if (!is_fused(Op::Linear)) return input.matmul(matrix);
  const auto times = [](const at::Tensor& rows, const at::Tensor& square) {
    return at::Tensor(ops::matmul(rows.flatten(0, -2), square).view(rows.sizes()).variable_data());
  };
  return with_backward(
      {input}, [&] { return Forward{{times(input, matrix)}, {matrix}}; },
      [times](const TensorList& gradients, const TensorList& saved) {
        return TensorList{times(gradients[0], saved[0].t())};
      })[0];
}

at::Tensor linear(const at::Tensor& input, const Parameter& weight, const Parameter* bias,
                  BiasGradient bias_gradient) {
  at::Tensor offset;
  if (bias != nullptr && bias_gradient == BiasGradient::Deferred) {
    offset = bias->detached();
    bias = nullptr;
  }
  if (!is_fused(Op::Linear)) {
    return at::linear(input, weight.use(), bias != nullptr ? bias->use() : offset);
  }
  weight.announce();
  if (bias != nullptr) {
    bias->announce();
    offset = bias->value();
  }
  return with_backward(
      {input, weight.value(), offset},
      [&] {
        at::DimVector sizes(input.sizes());
        sizes.back() = weight.value().size(0);
        const at::Tensor rows =
            ops::matmul(input.reshape({-1, input.size(-1)}), weight.value().t(), offset);
        // A view made here could not be changed in place afterwards.
        return Forward{{rows.view(sizes).variable_data()},
                       {weight.is_frozen() ? at::Tensor() : input}};
      },
      [&weight, bias, passes_on = input.requires_grad(), shape = input.sizes().vec()](
          const TensorList& gradients, const TensorList& saved) {
        const at::Tensor gradient = gradients[0].flatten(0, -2);
        const at::Tensor input_gradient =
            passes_on ? ops::matmul(gradient, weight.value()).view(shape) : at::Tensor();
        weight.deliver([&](at::Tensor& sum, bool overwrite) {
          add_matmul(sum, gradient.t(), saved[0].flatten(0, -2), overwrite);
        });
        if (bias != nullptr) {
          bias->deliver([&](at::Tensor& sum) { add_column_sums(sum, gradient); });
        }
        return TensorList{input_gradient, {}, {}};
      })[0];
}

}  // namespace phasor::ops
