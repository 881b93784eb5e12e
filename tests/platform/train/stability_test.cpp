#include "platform/train/stability.h"

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators_range.hpp>

#include "platform/core/log.h"
#include "platform/core/random.h"

namespace phasor::test {
namespace {

/// A loss that falls from 10 to 2, with noise of up to `noise` either way.
double usual_loss(int64_t step, RandomKey key, double noise) {
  return 2 + (8 * std::exp(static_cast<double>(-step) / 50)) +
         (noise * ((static_cast<double>(key.below(2001, step)) / 1000) - 1));
}

}  // namespace

TEST_CASE("noise is no spike, and a blow-up at any pace is one", "[stability]") {
  const RandomKey key(GENERATE(range(0, 20)));
  const double noise = 0.1 * static_cast<double>(key.with("noise").below(15, 0));
  const double growth = 0.001 * static_cast<double>(1 + key.with("growth").below(300, 0));
  Stability stability({}, {});
  const auto loss_at = [&](int64_t step) {
    return usual_loss(step, key, noise) *
           std::exp(growth * static_cast<double>(std::max<int64_t>(0, step - 500)));
  };
  int64_t step = 1;
  for (; loss_at(step) < 1e6; ++step) {
    stability.after_step({.step = step, .loss = loss_at(step)});
    if (step <= 500 && stability.is_in_spike(step)) FAIL("a spike at step " << step);
    stability = Stability({}, Json::parse(dump_json(stability.state())));
  }
  CHECK(stability.is_in_spike(step));
  CHECK(stability.state().safe_step >= 490);
  CHECK(loss_at(stability.state().last_healthy_step) < 8);
}

TEST_CASE("skips are counted within a thousand steps", "[stability]") {
  const log::Styled quiet({.muted = true});
  Stability stability({.max_skips = 2}, {});
  const auto skip = [&](int64_t step) {
    return stability.after_step({.step = step, .loss = NAN, .gradient_norm = NAN});
  };
  for (const int64_t step : {10, 900, 1010}) CHECK(skip(step) == Verdict::Continue);
  CHECK(skip(1899) == Verdict::Diverged);
}

TEST_CASE("a spike that lasts is rolled back only while a rollback is left", "[stability]") {
  for (const int64_t rollbacks : {0, 1}) {
    Stability stability({.max_rollbacks = rollbacks, .rollback_steps = 50}, {});
    int64_t step = 1;
    while (step < 1000 && stability.after_step({.step = step, .loss = step <= 300 ? 3.0 : 9.0}) ==
                              Verdict::Continue)
      ++step;
    CHECK(step == (rollbacks == 0 ? 1000 : 400));
    CHECK(Json(stability.rollback_from(step, 8 * step, 8).value_or(Rollback())) ==
          Json(rollbacks == 0 ? Rollback() : Rollback{400, 250, 2000, 1200}));
  }
}

}  // namespace phasor::test
