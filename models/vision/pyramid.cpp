#include "models/vision/pyramid.h"

#include <ATen/ATen.h>
#include <fmt/format.h>

namespace phasor {

PyramidLevel::PyramidLevel(ParameterStore& store, const std::string& name, int64_t width,
                           int64_t doublings, int64_t out)
    : halves_(doublings < 0) {
  constexpr double kEpsilon = 1e-6;
  for (int64_t i = 0; i < doublings; ++i) {
    if (i > 0) between_.emplace(store, name + ".up_norm", width, kEpsilon);
    const std::string own = fmt::format("{}.up.{}", name, i);
    const int64_t next = out > 0 ? std::max<int64_t>(1, width / 2) : width;
    doublings_.push_back(
        {{store, own, width, 4 * next, {.bias = false, .weights = fan_in_uniform()}},
         store.add({own + ".bias", {next}})});
    width = next;
  }
  if (out == 0) return;
  for (const auto& [own, side] : {std::pair(name + ".lateral", 1), {name + ".output", 3}}) {
    const Convolution convolution(store, own, std::exchange(width, out), out,
                                  {.side = side, .bias = false, .weights = fan_in_uniform()});
    convolutions_.emplace_back(convolution, Norm(store, own + ".norm", out, kEpsilon));
  }
}

at::Tensor PyramidLevel::operator()(at::Tensor map) const {
  if (halves_) map = at::max_pool2d(map.permute({0, 3, 1, 2}), 2).permute({0, 2, 3, 1});
  for (const Doubling& doubling : doublings_) {
    if (between_ && &doubling != doublings_.data()) map = at::gelu(between_->of(map));
    const at::Tensor fours = doubling.spread(map).unflatten(3, {2, 2, -1});
    map = fours.transpose(2, 3).flatten(3, 4).flatten(1, 2) + doubling.bias.use();
  }
  for (const auto& [convolution, norm] : convolutions_) map = norm.of(convolution(map));
  return map;
}

}  // namespace phasor
