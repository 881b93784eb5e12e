#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>

#include "platform/optim/optimizer.h"
#include "tests/support/tensors.h"

namespace phasor::test {

TEST_CASE("each parameter takes its group's learning-rate scale and weight decay", "[training]") {
  const OptimizerOptions options{
      .name = GENERATE("adamw", "lamb"), .lr = 0.1, .weight_decay = 0.3, .clip = 0};
  CAPTURE(options.name);
  // Neighbours in a bucket are in different groups, and each group contradicts `decays`.
  ParameterStore store;
  store.add({"a", {70}, normal(1), /*decays=*/false});
  store.add({"b", {3, 5}, normal(1), /*decays=*/true});
  store.add({"c", {130}, normal(1), /*decays=*/false});
  store.add({"d", {9}, normal(1), /*decays=*/false});
  store.allocate(at::kCPU, at::kFloat, nullptr, /*bucket_elements=*/256);
  store.initialize(0);
  REQUIRE(store.buckets().size() == 2);
  const std::vector<ParameterGroup> groups{{{0, 3}, 0.5, true}, {{1}, 2, false}, {{2}, 0, true}};
  Gradients gradients(store, make_collective({}, at::kCPU));
  Optimizer optimizer(options, store, groups);

  const NamedTensors weights = store.views(store.master());
  NamedTensors expected;
  for (const ParameterGroup& group : groups) {
    for (const size_t index : group.parameters) {
      const std::string& name = store.all()[index].spec().name;
      const at::Tensor weight = exact(weights.at(name));
      const at::Tensor gradient = exact(noise(weight.sizes(), index));
      store.views(gradients.sums()).at(name).copy_(gradient);
      // In the first step, Adam's corrected moments are g and g^2.
      at::Tensor direction = gradient / (gradient.abs() + options.eps);
      if (group.weight_decay) direction += options.weight_decay * weight;
      if (group.weight_decay && options.name == "lamb")
        direction *= weight.norm() / direction.norm();
      expected[name] = weight - (options.lr * group.lr_scale * direction);
    }
  }
  optimizer.step(1, 1, gradients);
  for (const auto& [name, weight] : weights) {
    CAPTURE(name);
    CHECK(gap(weight, expected.at(name)) < 1e-5);
  }
}

}  // namespace phasor::test
