#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include "launch/trainer/profile/breakdown.h"

namespace phasor::test {
namespace {

/// Takes each rank's percent of a step for data, other ranks and the host.
std::string advice_for(const std::vector<std::array<double, 3>>& percents) {
  Json ranks;
  for (const auto& [data, others, host] : percents) {
    ranks.push_back(
        {{"step_seconds", 100}, {"parts", {{"data", data}, {"ranks", others}, {"host", host}}}});
  }
  const std::vector<std::string> advice = profile_advice(ranks);
  REQUIRE(advice.size() <= 1);
  return advice.empty() ? "" : advice[0];
}

}  // namespace

TEST_CASE("a profile's advice names the cause of a wait, and is silent without one", "[profile]") {
  using Catch::Matchers::StartsWith;
  CHECK(advice_for({{1, 5, 3}, {2, 8, 3}}).empty());
  CHECK_THAT(advice_for({{40, 0, 3}}), StartsWith("The run waits for data for 40%"));
  CHECK_THAT(advice_for({{0, 42, 3}, {40, 2, 3}}), StartsWith("Rank 1 waits for data for 40%"));
  CHECK_THAT(advice_for({{0, 32, 3}, {0, 30, 3}}), StartsWith("Every rank waits"));
  CHECK_THAT(advice_for({{0, 45, 3}, {0, 2, 3}, {0, 40, 3}}), StartsWith("Rank 1 holds up"));
  CHECK_THAT(advice_for({{0, 0, 60}}), StartsWith("The host takes 60%"));
}

}  // namespace phasor::test
