#include "models/layers/convolution.h"

#include <ATen/ATen.h>
#include <c10/util/accumulate.h>

#include <numeric>

#include "platform/ops/linear/linear.h"
#include "platform/ops/resize/resize.h"

namespace phasor {
namespace {

at::Tensor as_planes(const at::Tensor& map) { return map.contiguous().permute({0, 3, 1, 2}); }
at::Tensor as_map(const at::Tensor& planes) { return planes.permute({0, 2, 3, 1}).contiguous(); }

}  // namespace

at::Tensor resized_map(const at::Tensor& map, Extent size) {
  return as_map(ops::resize(as_planes(map), size, ops::Interpolation::Bilinear));
}

at::Tensor resized_rows(const at::Tensor& map, Extent size, int64_t first, int64_t count) {
  const int64_t rows = map.size(1);
  const at::Tensor places =
      (((at::arange(first, first + count, map.options().dtype(at::kDouble)) + 0.5) * rows /
        size.rows) -
       0.5)
          .clamp_min(0);
  const at::Tensor above = places.to(at::kLong);
  const at::Tensor strip =
      map.index_select(1, above)
          .to(at::kFloat)
          .lerp_(map.index_select(1, (above + 1).clamp_max(rows - 1)).to(at::kFloat),
                 places.frac().to(at::kFloat).view({-1, 1, 1}));
  return resized_map(strip, {count, size.columns});
}

Initializer glorot() {
  return [](at::IntArrayRef shape, RandomKey key) {
    const int64_t values = c10::multiply_integers(shape);
    const int64_t fans = (values / shape.front()) + (values / shape.back());
    return uniform(std::sqrt(6 / static_cast<double>(fans)))(shape, key);
  };
}

Initializer fan_in_uniform() {
  return [](at::IntArrayRef shape, RandomKey key) {
    return uniform(1 / std::sqrt(c10::multiply_integers(shape.slice(1))))(shape, key);
  };
}

Convolution::Convolution(ParameterStore& store, const std::string& name, int64_t in, int64_t out,
                         const ConvolutionOptions& options)
    : side_(options.side),
      stride_(options.stride),
      weight_(store.add({name + ".weight",
                         side_ == 1 ? std::vector{out, in} : std::vector{out, side_, side_, in},
                         options.weights, /*decays=*/true})),
      bias_(options.bias ? &store.add({name + ".bias", {out}, options.biases}) : nullptr) {}

at::Tensor Convolution::operator()(const at::Tensor& map) const {
  const at::Tensor input = map.to(weight_.dtype());
  if (side_ == 1) return ops::linear(input, weight_, bias_);
  return as_map(at::conv2d(as_planes(input), as_planes(weight_.use()),
                           bias_ != nullptr ? bias_->use() : at::Tensor(), stride_, side_ / 2));
}

at::Tensor UpsamplingConvolution::operator()(const at::Tensor& map, Extent size) const {
  // Takes [any, cells, 3 taps, ...] along one axis: enlarges each tap, moves it by its place, and
  // sums.
  const auto upsampled = [](const at::Tensor& taps, int64_t to) {
    const int64_t from = taps.size(1);
    const at::Tensor identity = at::eye(from, taps.options().dtype(at::kFloat));
    const at::Tensor shares =
        resized_map(identity.view({1, from, 1, from}), {to, 1}).view({to, from});
    const at::Tensor moved =
        at::constant_pad_nd(shares, {0, 0, 1, 1}).unfold(0, 3, 1).flatten(1).to(taps.scalar_type());
    return moved.expand({taps.size(0), -1, -1}).bmm(taps.flatten(3).flatten(1, 2));
  };
  const at::Tensor taps = taps_(map).unflatten(3, {3, 3, -1}).transpose(2, 3).flatten(0, 2);
  const at::Tensor rows = upsampled(taps, size.columns).unflatten(0, {map.size(0), -1, 3});
  return upsampled(rows, size.rows).unflatten(2, {size.columns, -1});
}

GroupNorm::GroupNorm(ParameterStore& store, const std::string& name, int64_t width)
    : weight_(store.add({name + ".weight", {width}, constant(1), false, /*fp32=*/true})),
      bias_(store.add({name + ".bias", {width}, constant(0), false, /*fp32=*/true})) {}

at::Tensor GroupNorm::operator()(const at::Tensor& map) const {
  const int64_t groups = std::gcd(int64_t{32}, map.size(3) / 2);
  return as_map(at::group_norm(as_planes(map.to(at::kFloat)), groups, weight_.use(), bias_.use()));
}

}  // namespace phasor
