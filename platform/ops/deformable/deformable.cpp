#include "platform/ops/deformable/deformable.h"

#include <ATen/ATen.h>

#include "platform/device/kernel/forms.h"
#include "platform/device/kernel/launch.h"
#include "platform/ops/deformable/kernel.h"
#include "platform/parameters/backward.h"

namespace phasor::ops {
namespace {

at::Tensor reference_sampling(const at::Tensor& value, const std::vector<Extent>& levels,
                              const at::Tensor& sampling, const at::Tensor& anchors) {
  const at::Tensor wide = sampling.to(at::kFloat).transpose(1, 2);
  const at::Tensor origins = anchors.unsqueeze(1).unsqueeze(4);
  // [batch * heads, queries, levels, points, 2]
  const at::Tensor places =
      (origins.slice(5, 0, 2) + (wide.slice(5, 0, 2) * origins.slice(5, 2))).flatten(0, 1);
  const at::Tensor planes = value.to(at::kFloat).permute({0, 2, 3, 1}).flatten(0, 1);
  TensorList read;
  int64_t first = 0;
  for (const auto& [rows, columns] : levels) {
    const at::Tensor own = places.select(2, std::ssize(read));
    const at::Tensor grid = at::stack({own.select(3, 0) / columns, own.select(3, 1) / rows}, 3);
    read.push_back(at::grid_sampler_2d(
        planes.narrow(2, first, rows * columns).unflatten(2, {rows, columns}).contiguous(),
        (2 * grid) - 1, /*bilinear*/ 0, /*zeros*/ 0, /*align_corners=*/false));
    first += rows * columns;
  }
  const at::Tensor shares = wide.select(5, 2).flatten(3).softmax(3).flatten(0, 1).unsqueeze(1);
  return (at::cat(read, 3) * shares)
      .sum(3)
      .unflatten(0, {value.size(0), -1})
      .permute({0, 3, 1, 2})
      .to(value.scalar_type())
      .contiguous();
}

/// Takes the value, the sampling and the anchors.
DeformableArguments deformable_arguments(const TensorList& inputs,
                                         const std::vector<Extent>& levels,
                                         const at::Tensor& output) {
  const auto size = [&](int input, int dim) { return static_cast<int>(inputs[input].size(dim)); };
  DeformableArguments args{.value = pointer(inputs[0]),
                           .sampling = pointer(inputs[1]),
                           .anchors = pointer<float>(inputs[2]),
                           .output = pointer(output),
                           .element = element_of(output),
                           .batch = size(0, 0),
                           .anchor_rows = size(2, 0),
                           .cells = size(0, 1),
                           .queries = size(1, 1),
                           .heads = size(0, 2),
                           .head_dim = size(0, 3),
                           .levels = size(1, 3),
                           .points = size(1, 4)};
  for (int level = 0, first = 0; level < args.levels; first += levels[level++].area()) {
    args.level[level] = {static_cast<int>(levels[level].rows),
                         static_cast<int>(levels[level].columns), first};
  }
  return args;
}

TensorList deformable_gradients(const TensorList& inputs, const std::vector<Extent>& levels,
                                const at::Tensor& gradient, bool in_fixed_point) {
  const at::TensorOptions wide = gradient.options().dtype(at::kFloat);
  const bool adds = uses_cuda_kernels(gradient.device());
  at::Tensor scale;
  // No cell gets more than the largest gradient from each query.
  if (adds && in_fixed_point)
    scale = (0x1p60 / gradient.size(1)) / gradient.abs().max().to(at::kFloat).clamp_min(1e-18);
  const at::Tensor value =
      adds ? at::zeros(inputs[0].sizes(), scale.defined() ? wide.dtype(at::kLong) : wide)
           : at::empty(inputs[0].sizes(), wide);
  const at::Tensor sampling = at::empty(inputs[1].sizes(), wide);
  launch(
      DeformableBackwardArguments{deformable_arguments(inputs, levels, gradient),
                                  pointer<float>(sampling), pointer(value), pointer<float>(scale)},
      gradient.device());
  return {(scale.defined() ? value / scale : value).to(gradient.scalar_type()),
          sampling.to(gradient.scalar_type())};
}

}  // namespace

at::Tensor deformable_attention(const at::Tensor& value, const std::vector<Extent>& levels,
                                const at::Tensor& sampling, const at::Tensor& anchors) {
  int64_t cells = 0;
  for (const Extent& level : levels) cells += level.area();
  TORCH_CHECK(value.dim() == 4 && sampling.dim() == 6 && value.size(1) == cells &&
                  sampling.size(0) == value.size(0) && sampling.size(2) == value.size(2) &&
                  sampling.size(3) == std::ssize(levels) && sampling.size(5) == 3 &&
                  sampling.options().type_equal(value.options()),
              "deformable_attention: values ", value.sizes(), " in ", levels.size(), " maps of ",
              cells, " cells do not match the sampling ", sampling.sizes());
  TORCH_CHECK(anchors.dim() == 4 && (anchors.size(0) == 1 || anchors.size(0) == value.size(0)) &&
                  anchors.sizes().slice(1).equals({sampling.size(1), sampling.size(3), 4}) &&
                  anchors.scalar_type() == at::kFloat && anchors.device() == value.device() &&
                  !anchors.requires_grad(),
              "deformable_attention: expected constant fp32 anchors for the sampling ",
              sampling.sizes(), ", got ", anchors.sizes());
  if (!is_fused(Op::Deformable) || !is_kernel_type(value) || levels.size() > kMaxLevels ||
      sampling.size(3) * sampling.size(4) > kMaxSampledPoints)
    return reference_sampling(value, levels, sampling, anchors);
  if (!uses_cuda_kernels(value.device()) && value.scalar_type() != at::kFloat) {
    return deformable_attention(value.to(at::kFloat), levels, sampling.to(at::kFloat), anchors)
        .to(value.scalar_type());
  }
  return with_backward(
      {value, sampling},
      [&] {
        const TensorList inputs{dense(value), dense(sampling), dense(anchors)};
        const at::Tensor output = at::empty(
            {value.size(0), sampling.size(1), value.size(2), value.size(3)}, value.options());
        launch(deformable_arguments(inputs, levels, output), value.device());
        return Forward{{output}, inputs};
      },
      [levels, fixed = at::globalContext().deterministicAlgorithms()](const TensorList& gradients,
                                                                      const TensorList& saved) {
        return deformable_gradients(saved, levels, dense(gradients[0]), fixed);
      })[0];
}

at::Tensor sample_points(const at::Tensor& maps, const at::Tensor& points) {
  const Extent size{maps.size(1), maps.size(2)};
  const at::Tensor none = at::zeros_like(points.select(2, 0));
  const at::Tensor anchors = at::stack(
      {points.select(2, 0) * size.columns, points.select(2, 1) * size.rows, none, none}, 2);
  return deformable_attention(maps.flatten(1, 2).unsqueeze(2), {size},
                              maps.new_zeros({maps.size(0), points.size(1), 1, 1, 1, 3}),
                              anchors.unsqueeze(2))
      .squeeze(2);
}

}  // namespace phasor::ops
