#include "platform/ops/norm/norm.h"

#include <ATen/ATen.h>

#include "platform/ops/column_sums/column_sums.h"
#include "platform/ops/forms.h"
#include "platform/ops/kernel/launch.h"
#include "platform/ops/norm/kernel.h"
#include "platform/parameters/backward.h"

namespace phasor::ops {
namespace {

Forward forward(const at::Tensor& stream, const at::Tensor& branch, const Parameter& weight,
                const Parameter& bias, double epsilon, at::ScalarType precision) {
  const int64_t width = stream.size(-1);
  const int64_t rows = stream.numel() / width;
  const at::Tensor sum = at::empty_like(stream);
  const at::Tensor output = at::empty_like(stream, precision);
  const at::Tensor statistics = at::empty({rows, 2}, stream.options());
  launch(NormArguments{pointer<float>(stream), pointer(branch), pointer<float>(weight.value()),
                       pointer<float>(bias.value()), pointer<float>(sum), pointer(output),
                       pointer<float>(statistics), element_of(output), rows,
                       static_cast<int>(width), static_cast<float>(epsilon)},
         stream.device());
  return {{sum, output}, {sum, statistics}};
}

TensorList backward(const TensorList& gradients, const TensorList& saved, const Parameter& weight,
                    const Parameter& bias, bool has_branch) {
  const at::Tensor& sum = saved[0];
  const int64_t width = sum.size(-1);
  const int64_t rows = sum.numel() / width;
  const int64_t groups = row_groups(rows, sum.device());
  const at::Tensor through = dense(gradients[0]);
  const at::Tensor gradient = gradients[1].defined() ? dense(gradients[1]) : at::zeros_like(sum);
  const at::Tensor stream_gradient = at::empty_like(sum);
  // In fp32 the stream and the branch share one gradient.
  const bool narrows = has_branch && gradient.scalar_type() != at::kFloat;
  const at::Tensor branch_gradient = narrows ? at::empty_like(gradient) : at::Tensor();
  const at::Tensor partials = at::empty({groups, 2, width}, sum.options());
  launch(NormBackwardArguments{pointer<float>(sum), pointer<float>(saved[1]),
                               pointer<float>(weight.value()), pointer<float>(through),
                               pointer(gradient), pointer<float>(stream_gradient),
                               pointer(branch_gradient), pointer<float>(partials),
                               element_of(gradient), rows, groups, static_cast<int>(width)},
         sum.device());
  weight.deliver([&](at::Tensor& total) { add_column_sums(total, partials.select(1, 0)); });
  bias.deliver([&](at::Tensor& total) { add_column_sums(total, partials.select(1, 1)); });
  return {stream_gradient, narrows ? branch_gradient : stream_gradient, {}};
}

}  // namespace

Normalised add_norm(const at::Tensor& stream, const at::Tensor& branch, const Parameter& weight,
                    const Parameter& bias, double epsilon, at::ScalarType precision) {
  const int64_t width = stream.size(-1);
  TORCH_CHECK(stream.scalar_type() == at::kFloat && weight.spec().fp32 && bias.spec().fp32 &&
                  weight.value().numel() == width && bias.value().numel() == width,
              "add_norm: expected an fp32 stream, weight and bias of one width");
  TORCH_CHECK(
      !branch.defined() || (branch.sizes() == stream.sizes() && branch.scalar_type() == precision),
      "add_norm: expected a branch of ", precision, stream.sizes());
  const bool fits = stream.is_cpu() || (width % kNormPack == 0 && width <= kMaxNormWidth);
  if (!is_fused(Op::Norm) || !fits) {
    const at::Tensor sum = branch.defined() ? stream + branch : stream;
    return {sum, at::layer_norm(sum, {width}, weight.use(), bias.use(), epsilon).to(precision)};
  }
  weight.announce();
  bias.announce();
  const TensorList output = with_backward(
      {stream, branch, weight.value()},
      [&] { return forward(dense(stream), dense(branch), weight, bias, epsilon, precision); },
      [&weight, &bias, has_branch = branch.defined()](const auto& gradients, const auto& saved) {
        return backward(gradients, saved, weight, bias, has_branch);
      });
  return {output[0], output[1]};
}

}  // namespace phasor::ops
