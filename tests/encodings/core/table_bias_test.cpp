#include <catch2/catch_test_macros.hpp>
#include <random>

#include "encodings/core/attend.h"
#include "tests/support/tensors.h"

namespace phasor::test {
namespace {

/// Two rows that hold the same segments in opposite orders.
Layout random_rows(std::mt19937& random) {
  const auto up_to = [&](int64_t most) { return 1 + static_cast<int64_t>(random() % most); };
  std::vector<Segment> row;
  for (int64_t left = up_to(4); left > 0; --left) {
    const std::array kinds{Segment::class_token(), Segment::text(up_to(9)),
                           Segment::padding(up_to(3)), Segment::image(up_to(5), up_to(6)),
                           Segment::video(2, up_to(3), up_to(3))};
    row.push_back(kinds.at(random() % kinds.size()));
    row.back().starts_sample = up_to(4) == 1;
  }
  Layout layout{{row, {row.rbegin(), row.rend()}}};
  if (up_to(3) == 1) layout.window = Window{up_to(4), up_to(4), up_to(2) - 1};
  return layout;
}

}  // namespace

TEST_CASE("a bias's table holds its dense matrix, for any layout", "[encodings]") {
  std::mt19937 random(5);
  for (int trial = 0; trial < 60; ++trial) {
    const Layout layout = random_rows(random);
    const Tokens tokens(layout, at::kCPU, trial % 3 == 0 ? layout.tokens() / 2 : 0);
    const std::vector<LogitBias> biases{
        {.rule = IndexRule::Distance, .slopes = noise({3}, trial)},
        {.rule = IndexRule::Offset, .slopes = noise({3}, trial)},
        {.rule = IndexRule::Distance, .table = noise({3, 4}, trial)},
        {.rule = IndexRule::Offset, .table = noise({1, 7}, trial)},
        {.rule = IndexRule::GridOffset, .table = noise({3, 3, 5}, trial)},
        {.rule = IndexRule::GridOffset, .table = noise({3, 13, 3}, trial)}};
    for (const LogitBias& bias : biases) {
      CAPTURE(trial, &bias - biases.data());
      const auto [table, queries, keys] = as_table(bias, tokens);
      const at::Tensor index = queries.unsqueeze(2) - keys.unsqueeze(1);
      REQUIRE(index.min().item<int>() >= 0);
      REQUIRE(index.max().item<int>() < table.size(1));
      CHECK(gap(at::embedding(table.t(), index).permute({0, 3, 1, 2}), bias.expand(tokens)) == 0);
    }
  }
}

}  // namespace phasor::test
