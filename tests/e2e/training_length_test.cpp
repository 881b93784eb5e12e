#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include "platform/config/settings.h"
#include "tests/e2e/job.h"
#include "tests/e2e/small_run.h"

namespace phasor::test {

TEST_CASE("logn keeps its training length in runs that go on at another length", "[logn]") {
  const SmallRun small;
  const auto stored = [&](const std::string& run, int64_t step) {
    return plain_text(read_settings(small.checkpoint(run, step) / "config.toml")
                          .at("encoding.training_length")
                          .value);
  };
  small.train("first", {"encoding.name=logn", "train.steps=1"});
  CHECK(stored("first", 1) == "32");

  const Arguments longer{"encoding.name=logn", "data.sequence_length=48"};
  small.train("fork", joined(longer, {"train.steps=2", "--fork", small / "first"}));
  small.train("fork", joined(longer, {"train.steps=3"}));
  CHECK(stored("fork", 3) == "32");
  small.train("tuned",
              joined(longer, {"train.steps=1", "model.init=" + (small / "first").string()}));
  CHECK(stored("tuned", 1) == "32");
}

TEST_CASE("self_extend and logn apply to a model that was trained with rope", "[logn]") {
  const SmallRun small;
  small.train("rope", {"encoding.name=rope", "encoding.base=50", "train.steps=10"});
  const auto loss = [&](int length, const Arguments& settings) {
    Arguments words{"eval", small / "rope", "--json", "--set",
                    "eval.lengths=[" + std::to_string(length) + "]"};
    for (const std::string& setting : settings) words = joined(words, {"--set", setting});
    return Json::parse(phasor_output(words))["eval"]["lengths"][std::to_string(length)]["loss"]
        .get<double>();
  };
  // Up to the window, which is a quarter of 32, and up to 32, they change nothing.
  CHECK(std::abs(loss(8, {"encoding.name=self_extend"}) - loss(8, {})) < 1e-6);
  CHECK(std::abs(loss(32, {"encoding.name=rope+logn"}) - loss(32, {})) < 1e-6);
  const double plain = loss(64, {});
  CHECK(loss(64, {"encoding.name=self_extend"}) != plain);
  CHECK(loss(64, {"encoding.name=rope+logn"}) != plain);
  // So a run of self_extend is that run, evaluated in this way.
  small.train("own", {"encoding.name=self_extend", "encoding.base=50", "train.steps=10",
                      "eval.lengths=[64]"});
  CHECK(small.results("own")["eval"]["lengths"]["64"]["loss"] ==
        loss(64, {"encoding.name=self_extend"}));
  CHECK_THAT(phasor_mistake({"eval", small / "rope", "--set", "encoding.name=pope"}),
             Catch::Matchers::ContainsSubstring("encoding.pope.0.delta"));
}

}  // namespace phasor::test
