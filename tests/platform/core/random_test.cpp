#include "platform/core/random.h"

#include <catch2/catch_test_macros.hpp>
#include <set>

#include "platform/core/philox.h"
#include "platform/ops/dropout/dropout.h"
#include "tests/support/tensors.h"

namespace phasor::test {

TEST_CASE("philox gives the known answers of Random123", "[random]") {
  const auto words = [](RandomBits x) { return std::vector<uint32_t>{x.a, x.b, x.c, x.d}; };
  CHECK(words(philox(0, 0, 0)) == words({0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8}));
  CHECK(words(philox(0x299f31d0a4093822, 0x85a308d3243f6a88, 0x0370734413198a2e)) ==
        words({0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1}));
}

TEST_CASE("a keyed permutation holds each index once, at any size", "[random]") {
  for (const uint64_t size : {1, 2, 3, 16, 17, 1000, 4097}) {
    std::set<uint64_t> seen;
    for (uint64_t i = 0; i < size; ++i) seen.insert(RandomKey(size).permute(i, size));
    CHECK(seen.size() == size);
    CHECK(*seen.rbegin() == size - 1);
  }
}

TEST_CASE("normal draws have the moments of a normal, and keys are independent", "[random]") {
  const at::Tensor x = exact(random_normal({200000}, RandomKey(0).with("a")));
  const at::Tensor y = exact(random_normal({200000}, RandomKey(0).with("b")));
  CHECK(std::abs(x.mean().item<double>()) < 0.01);
  CHECK(std::abs(x.square().mean().item<double>() - 1) < 0.015);
  CHECK(std::abs(x.pow(4).mean().item<double>() - 3) < 0.1);
  CHECK(std::abs((x * y).mean().item<double>()) < 0.01);
}

TEST_CASE("a sample's dropout depends on its global position, not its row", "[random]") {
  const auto drop = [](const at::Tensor& positions) {
    return ops::dropout(at::ones({positions.size(0), 20000}), 0.25, RandomKey(1), positions);
  };
  const at::Tensor three = drop(at::arange(70, 73));
  CHECK(three[2].equal(drop(at::arange(72, 74))[0]));
  CHECK(std::abs(three.eq(0).to(at::kDouble).mean().item<double>() - 0.25) < 0.01);
  CHECK(std::abs((three[0] * three[1]).mean().item<double>() - 1) < 0.03);
}

}  // namespace phasor::test
