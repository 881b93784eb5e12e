#include <torch/csrc/autograd/autograd.h>

#include <catch2/catch_test_macros.hpp>

#include "platform/parameters/gradients.h"
#include "tests/encodings/plugged.h"

namespace phasor::test {
namespace {

/// The paper's formula in float64.
at::Tensor formula(const at::Tensor& query, const at::Tensor& x, const at::Tensor& weight,
                   const at::Tensor& bias) {
  const at::Tensor f = 1 / ((exact(x).matmul(exact(weight).t()) + exact(bias)).exp().log1p() + 1);
  return rotated(query, f.unsqueeze(3).pow(at::arange(query.size(3) / 2)).cumsum(1));
}

struct Gated : Plugged {
  explicit Gated(int64_t tokens, const std::string& input = "layer")
      : Plugged({"encoding.name=carope", "encoding.input=" + input}, Layout::text(tokens)) {
    weight.copy_(noise(weight.sizes(), 5) * 0.2);
  }

  at::Tensor weight = parameter("encoding.carope.1.weight");
  at::Tensor bias = parameter("encoding.carope.1.bias");
  at::Tensor query = heads(1);
  at::Tensor x = heads(2).flatten(2);
};

}  // namespace

TEST_CASE("carope starts as rope", "[encodings][carope]") {
  Plugged carope({"encoding.name=carope"}, Layout::text(1024), 2, 64);
  CHECK(std::abs(carope.parameter("encoding.carope.0.bias")[0].item<double>() + 0.926657) < 1e-6);
  const auto scores = [](const at::Tensor& q, const at::Tensor& k) {
    return at::einsum("bqhd,bkhd->bhqk", {exact(q), exact(k)});
  };
  const at::Tensor query = carope.heads(1);
  const at::Tensor key = carope.heads(2);
  const at::Tensor angles = rope_angles(1024, 32);
  CHECK(relative_gap(scores(carope.encode(query), carope.encode(key)),
                     scores(rotated(query, angles), rotated(key, angles))) < 1e-5);
}

TEST_CASE("carope follows its formula over 32,768 tokens", "[encodings][carope]") {
  Gated carope(32768);
  // Numbers of few digits, whose products and sums fp32 holds exactly.
  carope.weight.mul_(64).round_().div_(64);
  carope.x.mul_(64).round_().div_(64);
  CHECK(gap(carope.encode(carope.query, 1, carope.x),
            formula(carope.query, carope.x, carope.weight, carope.bias)) < 1e-5);
}

TEST_CASE("carope can read the token embedding in every layer", "[encodings][carope]") {
  Gated carope(20, "embedding");
  carope.stack.embed(carope.x, carope.pass);
  CHECK(gap(carope.encode(carope.query, 1),
            formula(carope.query, carope.x, carope.weight, carope.bias)) < 1e-5);
}

TEST_CASE("carope's gradients match finite differences of its formula", "[encodings][carope]") {
  Gated carope(12);
  const Gradients gradients(carope.store, make_collective({}, at::kCPU));
  const at::Tensor probe = carope.heads(3);
  const at::Tensor query = carope.query.clone().requires_grad_();
  const at::Tensor x = carope.x.clone().requires_grad_();
  torch::autograd::backward({carope.encode(query, 1, x)}, {probe});
  const NamedTensors sums = carope.store.views(gradients.sums());
  const TensorList found{query.grad(), x.grad(), sums.at("encoding.carope.1.weight"),
                         sums.at("encoding.carope.1.bias")};

  for (size_t which = 0; which < found.size(); ++which) {
    for (uint64_t seed = 0; seed < 4; ++seed) {
      const at::Tensor direction = exact(noise(found[which].sizes(), 10 + seed));
      const auto moved = [&](double distance) {
        TensorList at{exact(query), exact(x), exact(carope.weight), exact(carope.bias)};
        at[which] = at[which] + (distance * direction);
        return (formula(at[0], at[1], at[2], at[3]) * probe).sum();
      };
      CAPTURE(which, seed);
      CHECK(relative_gap((found[which] * direction).sum(), (moved(1e-6) - moved(-1e-6)) / 2e-6) <
            1e-4);
    }
  }
}

TEST_CASE("carope's gates take no weight decay and stay in fp32", "[encodings][carope]") {
  const Plugged carope({"encoding.name=carope", "encoding.layers=[1]"}, Layout::text(4));
  REQUIRE(carope.store.all().size() == 2);
  for (const Parameter& parameter : carope.store.all()) {
    CHECK_FALSE(parameter.spec().decays);
    CHECK(parameter.spec().fp32);
  }
}

}  // namespace phasor::test
