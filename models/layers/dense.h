#pragma once

#include <string>

#include "platform/ops/linear/linear.h"
#include "platform/ops/norm/norm.h"
#include "platform/parameters/store.h"

namespace phasor {

struct Linear {
  Linear(ParameterStore& store, const std::string& name, int64_t in, int64_t out, double deviation)
      : weight(store.add({name + ".weight", {out, in}, normal(deviation), /*decays=*/true})),
        bias(store.add({name + ".bias", {out}})) {}

  at::Tensor operator()(const at::Tensor& input) const { return ops::linear(input, weight, &bias); }

  const Parameter& weight;
  const Parameter& bias;
};

/// The fp32 residual stream, with the last branch not yet added: the next norm adds it as it reads.
struct Residual {
  at::Tensor stream;
  at::Tensor branch;
  at::ScalarType precision;
  ops::BranchScale scale;
};

struct LayerNorm {
  LayerNorm(ParameterStore& store, const std::string& name, int64_t width, double epsilon = 1e-5)
      : weight(store.add({name + ".weight", {width}, constant(1), false, /*fp32=*/true})),
        bias(store.add({name + ".bias", {width}, constant(0), false, /*fp32=*/true})),
        epsilon(epsilon) {}

  /// Folds the branch into the stream, and returns the stream normalised.
  at::Tensor operator()(Residual& residual) const {
    auto [stream, output] =
        ops::add_norm(residual.stream, std::exchange(residual.branch, {}), weight, bias, epsilon,
                      residual.precision, std::exchange(residual.scale, {}));
    residual.stream = std::move(stream);
    return output;
  }

  const Parameter& weight;
  const Parameter& bias;
  double epsilon;
};

}  // namespace phasor
