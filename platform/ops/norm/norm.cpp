#include "platform/ops/norm/norm.h"

#include <ATen/ATen.h>

#include "platform/device/kernel/forms.h"
#include "platform/device/kernel/launch.h"
#include "platform/ops/column_sums/column_sums.h"
#include "platform/ops/norm/kernel.h"
#include "platform/parameters/backward.h"

namespace phasor::ops {
namespace {

struct AddNorm {
  const Parameter& weight;
  const Parameter* bias;
  const Parameter* gain;
  bool has_branch;

  ScaleArguments scale_of(const at::Tensor& kept, int64_t rows) const {
    return {gain != nullptr ? pointer<float>(gain->value()) : nullptr, pointer<float>(kept),
            kept.defined() ? rows / kept.numel() : 1};
  }

  Forward forward(const at::Tensor& stream, const at::Tensor& branch, const at::Tensor& kept,
                  double epsilon, at::ScalarType precision) const {
    const int64_t width = stream.size(-1);
    const int64_t rows = stream.numel() / width;
    const at::Tensor sum = at::empty_like(stream);
    const at::Tensor output = at::empty_like(stream, precision);
    const at::Tensor statistics = at::empty({rows, 2}, stream.options());
    launch(NormArguments{pointer<float>(stream), pointer(branch), pointer<float>(weight.value()),
                         bias != nullptr ? pointer<float>(bias->value()) : nullptr,
                         pointer<float>(sum), pointer(output), pointer<float>(statistics),
                         element_of(output), rows, static_cast<int>(width),
                         static_cast<float>(epsilon), scale_of(kept, rows)},
           stream.device());
    return {{sum, output}, {sum, statistics, kept, gain != nullptr ? branch : at::Tensor()}};
  }

  TensorList operator()(const TensorList& gradients, const TensorList& saved) const {
    const at::Tensor& sum = saved[0];
    const at::Tensor& kept = saved[2];
    const int64_t width = sum.size(-1);
    const int64_t rows = sum.numel() / width;
    const int64_t groups = row_groups(rows, sum.device());
    const at::Tensor through = dense(gradients[0]);
    const at::Tensor gradient = gradients[1].defined()
                                    ? dense(gradients[1])
                                    : at::zeros_like(gain != nullptr ? saved[3] : sum);
    const at::Tensor stream_gradient = at::empty_like(sum);
    // In fp32 the stream and an unscaled branch share one gradient.
    const bool differs =
        has_branch && (gradient.scalar_type() != at::kFloat || gain != nullptr || kept.defined());
    const at::Tensor branch_gradient = differs ? at::empty_like(gradient) : at::Tensor();
    const at::Tensor partials = at::empty({groups, gain != nullptr ? 3 : 2, width}, sum.options());
    launch(NormBackwardArguments{pointer<float>(sum), pointer<float>(saved[1]),
                                 pointer<float>(weight.value()), pointer<float>(through),
                                 pointer(gradient), pointer<float>(stream_gradient),
                                 pointer(branch_gradient), pointer<float>(partials),
                                 element_of(gradient), rows, groups, static_cast<int>(width),
                                 scale_of(kept, rows), pointer(saved[3]), bias != nullptr},
           sum.device());
    const std::array owners{&weight, bias, gain};
    for (int64_t index = 0; index < std::ssize(owners); ++index) {
      if (owners.at(index) == nullptr) continue;
      owners.at(index)->deliver(
          [&](at::Tensor& total) { add_column_sums(total, partials.select(1, index)); });
    }
    return {stream_gradient, differs ? branch_gradient : stream_gradient, {}};
  }
};

}  // namespace

at::Tensor add_branch(const at::Tensor& stream, const at::Tensor& branch,
                      const BranchScale& scale) {
  if (!branch.defined()) return stream;
  at::Tensor scaled = scale.gain != nullptr ? branch * scale.gain->use() : branch;
  if (scale.kept.defined()) {
    std::vector<int64_t> shape(branch.dim(), 1);
    shape[0] = -1;
    scaled = scaled * scale.kept.view(shape);
  }
  return stream + scaled;
}

Normalised add_norm(const at::Tensor& stream, const at::Tensor& branch, const Parameter& weight,
                    const Parameter* bias, double epsilon, at::ScalarType precision,
                    const BranchScale& scale) {
  const int64_t width = stream.size(-1);
  const auto fits_row = [&](const Parameter& one) {
    return one.spec().fp32 && one.value().numel() == width;
  };
  TORCH_CHECK(stream.scalar_type() == at::kFloat && fits_row(weight) &&
                  (bias == nullptr || fits_row(*bias)) &&
                  (scale.gain == nullptr || fits_row(*scale.gain)),
              "add_norm: expected an fp32 stream, weight, bias and gain of one width");
  TORCH_CHECK(
      !branch.defined() || (branch.sizes() == stream.sizes() && branch.scalar_type() == precision),
      "add_norm: expected a branch of ", precision, stream.sizes());
  TORCH_CHECK(!scale.kept.defined() ||
                  (scale.kept.numel() == stream.size(0) && scale.kept.scalar_type() == at::kFloat),
              "add_norm: expected one fp32 factor for each sample");
  const bool fits =
      !uses_cuda_kernels(stream.device()) || (width % kNormPack == 0 && width <= kMaxNormWidth);
  if (!is_fused(Op::Norm) || !fits) {
    const at::Tensor sum = add_branch(stream, branch, scale);
    const at::Tensor output = bias != nullptr
                                  ? at::layer_norm(sum, {width}, weight.use(), bias->use(), epsilon)
                                  : at::rms_norm(sum, {width}, weight.use(), epsilon);
    return {sum, output.to(precision)};
  }
  const AddNorm op{weight, bias, branch.defined() ? scale.gain : nullptr, branch.defined()};
  weight.announce();
  if (bias != nullptr) bias->announce();
  if (op.gain != nullptr) op.gain->announce();
  const TensorList output = with_backward(
      {stream, branch, weight.value()},
      [&] {
        return op.forward(dense(stream), dense(branch), dense(scale.kept), epsilon, precision);
      },
      op);
  return {output[0], output[1]};
}

}  // namespace phasor::ops
