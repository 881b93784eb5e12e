#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>

#include "platform/optim/optimizer.h"
#include "tests/support/tensors.h"

namespace phasor::test {

TEST_CASE("each parameter takes its group's learning rate and weight decay", "[training]") {
  const OptimizerOptions options{
      .name = GENERATE("adamw", "lamb"), .lr = 0.1, .weight_decay = 0.7, .clip = 0};
  CAPTURE(options.name);
  // Neighbours in a bucket are in different groups, and each group contradicts `decays`.
  ParameterStore store;
  store.add({"a", {70}, normal(1), /*decays=*/false});
  store.add({"b", {3, 5}, normal(1), /*decays=*/true});
  store.add({"c", {130}, normal(1), /*decays=*/false});
  store.add({"d", {9}, normal(1), /*decays=*/false});
  store.allocate(at::kCPU, at::kFloat, {}, /*bucket_elements=*/256);
  store.initialize(0);
  REQUIRE(store.buckets().size() == 2);
  const std::vector<ParameterGroup> groups{{{0, 3}, 0.05, 0.3}, {{1}, 0.2, 0}, {{2}, 0, 0.6}};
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
      direction += group.weight_decay * weight;
      if (group.weight_decay > 0 && options.name == "lamb")
        direction *= weight.norm() / direction.norm();
      expected[name] = weight - (group.lr * direction);
    }
  }
  optimizer.step(1, 1, gradients);
  for (const auto& [name, weight] : weights) {
    CAPTURE(name);
    CHECK(gap(weight, expected.at(name)) < 1e-5);
  }
}

TEST_CASE("an encoding's parameters take their own learning rate and weight decay", "[training]") {
  // A learning rate of 0 trains the encoding alone.
  const double lr = GENERATE(0.1, 0.0);
  const bool is_set = GENERATE(false, true);
  CAPTURE(lr, is_set);
  OptimizerOptions options{.name = GENERATE("adamw", "muon"), .lr = lr, .weight_decay = 0.3};
  if (is_set) {
    options.encoding_lr = 0.5;
    options.encoding_weight_decay = 0.2;
  }
  const std::map<std::string, double> shrinks_by{{"embedding.weight", lr * 0.3},
                                                 {"encoding.a.table", is_set ? 0.1 : lr * 0.3},
                                                 {"encoding.a.gates", is_set ? 0.1 : 0},
                                                 {"tower.encoding.b.table", lr * 0.3}};
  ParameterStore store;
  for (const auto& [name, share] : shrinks_by)
    store.add({name, {3, 5}, constant(1), /*decays=*/!name.ends_with("gates")});
  store.allocate(at::kCPU, at::kFloat);
  store.initialize(0);
  Gradients gradients(store, make_collective({}, at::kCPU));
  // Without a gradient, a step at half the peak rate only multiplies by 1 - lr * weight_decay / 2.
  Optimizer(options, store).step(1, 0.5, gradients);
  for (const auto& [name, weight] : store.views(store.master())) {
    CAPTURE(name);
    CHECK(gap(weight, at::full({3, 5}, 1 - (shrinks_by.at(name) / 2))) < 1e-6);
  }
}

}  // namespace phasor::test
