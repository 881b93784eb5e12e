#include "platform/parameters/gradients.h"

#include <c10/util/ScopeExit.h>
#include <torch/csrc/autograd/autograd.h>

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>

#include "platform/device/kernel/launch.h"
#include "platform/ops/cross_entropy/cross_entropy.h"
#include "platform/ops/embedding/embedding.h"
#include "platform/ops/linear/linear.h"
#include "tests/support/devices.h"
#include "tests/support/tensors.h"

namespace phasor::test {
namespace {

/// While it lives, LibTorch fills new tensors with NaN, or with the largest integer.
auto poisoning_new_tensors() {
  at::Context& context = at::globalContext();
  auto restore = c10::make_scope_exit([&context, was_on = context.deterministicAlgorithms(),
                                       filled = context.deterministicFillUninitializedMemory()] {
    context.setDeterministicAlgorithms(was_on, /*warn_only=*/false);
    context.setDeterministicFillUninitializedMemory(filled);
  });
  context.setDeterministicAlgorithms(true, /*warn_only=*/true);
  context.setDeterministicFillUninitializedMemory(true);
  return restore;
}

/// Every way in which a gradient reaches the sink, and two parameters that get none.
void declare_every_kind(ParameterStore& store) {
  for (ParameterSpec spec :
       std::vector<ParameterSpec>{{.name = "tied", .shape = {21, 10}, .row_multiple = 16},
                                  {"looked_up", {21, 10}},
                                  {"unused_matrix", {7, 9}},
                                  {"twice", {10, 10}},
                                  {"bias", {10}},
                                  {"unused_vector", {5}},
                                  {"plain", {10, 10}},
                                  {"sometimes", {10, 10}},
                                  {.name = "plugin", .shape = {10, 10}, .fp32 = true}}) {
    spec.initializer = normal(0.3);
    store.add(spec);
  }
}

void check_first_gradients(at::Device device) {
  const GradientOptions options =
      GENERATE(GradientOptions{.shard_gradients = true}, GradientOptions{.exact_terms = 4},
               GradientOptions{.shard_gradients = true, .exact_terms = 4});
  const int64_t bucket_elements = GENERATE(64, 400, 4096);
  CAPTURE(options.shard_gradients, options.exact_terms, bucket_elements);
  ParameterStore store;
  declare_every_kind(store);
  store.allocate(device, at::kFloat, {}, bucket_elements);
  store.initialize(0);
  const auto of = [&](std::string_view name) -> const Parameter& {
    return *std::ranges::find(store.all(), name, [](const Parameter& one) -> std::string_view {
      return one.spec().name;
    });
  };
  NamedTensors twin;
  for (const auto& [name, values] : store.views(store.master()))
    twin[name] = exact(values).requires_grad_();

  const auto restore = poisoning_new_tensors();
  REQUIRE(at::empty({1}, device).isnan().item<bool>());
  Gradients gradients(store, make_collective({}, device), options);
  for (const int64_t step : {0, 1, 2, 3}) {
    if (step % 2 == 1) {  // This rank is idle.
      gradients.accumulate(step == 3, [] {});
      continue;
    }
    const at::Tensor ids = (at::arange(30) * (step + 2)).remainder(21);
    const at::Tensor targets = ids.flip(0);
    at::Tensor x = ops::embedding(ids.to(device), of("tied")) +
                   ops::embedding(ids.to(device), of("looked_up"));
    x = ops::linear(ops::linear(x, of("twice"), &of("bias")), of("twice"));
    x = x.mm(of("plain").use()).mm(of("plugin").use());
    if (step == 0) x = ops::linear(x, of("sometimes"));
    // In chunks of 14 rows.
    const at::Tensor gradient =
        ops::linear_cross_entropy(x, of("tied"), targets.to(device), 1, sizeof(float) * 14 * 32)
            .input_gradient;
    gradients.accumulate(false, [&] { torch::autograd::backward({x}, {gradient}); });

    at::Tensor y = at::embedding(twin["tied"] + twin["looked_up"], ids);
    y = at::linear(at::linear(y, twin["twice"], twin["bias"]), twin["twice"]);
    y = y.mm(twin["plain"]).mm(twin["plugin"]);
    if (step == 0) y = at::linear(y, twin["sometimes"]);
    at::cross_entropy_loss(at::linear(y, twin["tied"]), targets, {}, at::Reduction::Sum).backward();
  }

  double squares = 0;
  for (const auto& [name, found] : store.views(gradients.sums())) {
    CAPTURE(name);
    const at::Tensor expected =
        name.starts_with("unused") ? at::zeros_like(twin[name]) : twin[name].grad();
    CHECK(gap(found, expected) <= 1e-5 * expected.abs().max().item<double>());
    squares += expected.square().sum().item<double>();
  }
  // The norm also reads the padding and the gaps.
  CHECK(std::abs((gradients.norm().item<double>() / std::sqrt(squares)) - 1) < 1e-5);
}

}  // namespace

TEST_CASE("a new bucket holds its gradients and zeros, whatever its memory held", "[gradients]") {
  check_first_gradients(at::kCPU);
}

#ifndef PHASOR_CUDA
TEST_CASE("a new bucket holds its gradients and zeros in the emulator", "[gradients][emulator]") {
  ops::emulates_cuda = true;
  const auto restore = c10::make_scope_exit([] { ops::emulates_cuda = false; });
  check_first_gradients(at::kCPU);
}
#endif

TEST_CASE("a new bucket holds its gradients and zeros on a GPU", "[gradients][gpu]") {
  check_first_gradients(gpu_or_skip());
}

TEST_CASE("only a matrix's first gradient in a new bucket is written, not added", "[gradients]") {
  const bool shards = GENERATE(false, true);
  ParameterStore store;
  const Parameter& matrix = store.add({"matrix", {3, 5}});
  store.allocate(at::kCPU, at::kFloat);
  Gradients gradients(store, make_collective({}, at::kCPU), {.shard_gradients = shards});
  const auto restore = poisoning_new_tensors();
  for (const bool is_last : {false, true}) {
    matrix.announce();
    matrix.announce();
    gradients.accumulate(is_last, [&] {
      for (const bool is_first : {true, false}) {
        matrix.deliver([&](at::Tensor& sum, bool overwrite) {
          CHECK(overwrite == (shards && is_first));
          CHECK(sum.isnan().all().item<bool>() == overwrite);
          overwrite ? sum.fill_(1) : sum.add_(1);
        });
      }
    });
  }
  CHECK(gap(store.views(gradients.sums())["matrix"], at::full({3, 5}, 4)) == 0);
}

}  // namespace phasor::test
