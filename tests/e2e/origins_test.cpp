#include <catch2/catch_approx.hpp>
#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <catch2/matchers/catch_matchers_vector.hpp>

#include "tests/e2e/small_sweep.h"

namespace phasor::test {
namespace {

using Catch::Approx;
using Catch::Matchers::ContainsSubstring;

std::string init_from(const fs::path& path) { return "model.init=" + path.string(); }

/// A small run whose config names no encoding.
struct UnnamedEncoding : SmallSweep {
  UnnamedEncoding() {
    std::string text = read_file(path() / "small.toml", 1 << 10);
    constexpr std::string_view kLine = "encoding.name = \"carope\"\n";
    write("small.toml", text.erase(text.find(kLine), kLine.size()));
  }
};

}  // namespace

TEST_CASE("a run warms up by default, and its plan says so", "[origins]") {
  const SmallRun small;
  const ProcessResult result = run_phasor(small.arguments("run", {"schedule.name=constant"}));
  CHECK_THAT(result.err, ContainsSubstring("0.003, after 2 steps of warm-up; constant"));
  const Losses rates = small.rates("run");
  CHECK(rates.at(0) == Approx(0.0015));
  CHECK(rates.at(1) == Approx(0.003));
  const auto warmup_with = [&](const Arguments& settings) {
    const Arguments plan = joined({"train.steps=1e5", "--dry-run", "--json"}, settings);
    return Json::parse(phasor_output(small.arguments("none", plan)))["warmup_steps"];
  };
  CHECK(warmup_with({}) == 2000);
  CHECK(warmup_with({"schedule.warmup_steps=0"}) == 0);
  CHECK(warmup_with({"schedule.warmup_fraction=0.03"}) == 3000);
}

TEST_CASE("a fork decays from the rate at which its run stands", "[origins]") {
  const SmallRun small;
  small.train("stable", {"schedule.name=constant"});
  const Arguments fork{"--fork",
                       small / "stable",
                       "schedule.name=linear",
                       "train.steps=24",
                       "schedule.final_fraction=0",
                       "checkpoint.every=2",
                       "checkpoint.keep_last=3"};
  const Losses whole = small.train("cooled", fork);
  CHECK_THAT(small.rates("cooled"), Catch::Matchers::Approx(Losses{2.25e-3, 1.5e-3, 0.75e-3, 0}));

  fs::remove_all(small.checkpoint("cooled", 24));
  fs::remove(small / "cooled/results.json");
  CHECK(small.train("cooled", fork) == whole);
}

TEST_CASE("model.init brings its encoding, and each change is listed", "[origins]") {
  const UnnamedEncoding small;
  small.train("first", {"encoding.name=rope", "encoding.pairing=halves", "encoding.base=100"});
  const double loss = small.results("first")["eval"]["loss"];
  const Arguments still{init_from(small / "first"), "optimizer.lr=0", "train.steps=1"};
  small.train("same", still);
  CHECK(small.results("same")["eval"]["loss"] == loss);
  small.train("named", joined(still, {"encoding.name=rope"}));
  CHECK(small.results("named")["eval"]["loss"] == loss);
  CHECK_THAT(run_phasor(small.arguments("other", joined(still, {"encoding.pairing=adjacent"}))).err,
             ContainsSubstring(R"(encoding.pairing: "halves" -> "adjacent" changes what)"));

  fs::remove_all(small / "first");
  CHECK(small.train("same", joined(still, {"train.steps=2"})).size() == 2);
}

TEST_CASE("model.init takes a run only once it has finished", "[origins]") {
  const SmallSweep small;
  small.write("stopped/STOP", "");
  REQUIRE(run_phasor(small.arguments("stopped")).status == 75);
  CHECK_THAT(small.refusal("run", {init_from(small / "stopped")}),
             ContainsSubstring("has not finished") && ContainsSubstring("step-00000001"));
  CHECK_THAT(phasor_mistake(small.sweep("out", "model.init = 'stopped'\nsweep.grid.seed = [0]")),
             ContainsSubstring("has not finished"));
  CHECK_THAT(run_phasor({"eval", small / "stopped"}).err, ContainsSubstring("has not finished"));
  CHECK(small.train("run", {init_from(small.checkpoint("stopped", 1)), "train.steps=1"}).size() ==
        1);

  Json results = small.results("stopped");
  results["status"] = "diverged";
  write_json(small / "stopped/results.json", results);
  CHECK_THAT(small.refusal("next", {init_from(small / "stopped")}), ContainsSubstring("diverged"));
}

TEST_CASE("all points of a sweep start from the checkpoint that its first one did", "[origins]") {
  const SmallSweep small;
  small.train("first", {"train.steps=2"});
  const Arguments sweep =
      small.sweep("out", "model.init = 'first'\ntrain.steps = 1\nsweep.grid.seed = [0, 1, 2]");
  phasor_output(joined(sweep, {"--index", "0"}));
  small.train("first", {"train.steps=4"});
  CHECK_THAT(phasor_mistake(joined(sweep, {"--index", "1"})),
             ContainsSubstring("step-00000002, and model.init now gives other weights"));
  phasor_output(joined(sweep, {"--set", init_from(small.checkpoint("first", 2))}));
  CHECK(read_json(small / "out/seed=1/run.json")["init"]["step"] == 2);
}

TEST_CASE("a report credits no encoding with its starting weights", "[origins]") {
  const SmallSweep small;
  const Arguments brief{"train.steps=3", "encoding.name=rope"};
  small.train("weak", joined(brief, {"optimizer.lr=1e-6"}));
  small.train("strong", brief);
  small.train("forks/rope", {"--fork", small / "weak", "train.steps=4", "encoding.name=rope"});
  small.train("forks/vrope", {"--fork", small / "strong", "train.steps=4", "encoding.name=vrope"});
  small.train("tuned/a", joined(brief, {init_from(small / "weak")}));
  small.train("tuned/b", joined(brief, {init_from(small / "strong"), "seed=1"}));
  fs::remove_all(small / "weak");
  fs::remove_all(small / "strong");

  const Json forks =
      Json::parse(phasor_output({"report", small / "forks", "--baseline", "rope", "--json"}));
  CHECK_THAT(forks["arms"].dump(), !ContainsSubstring("\"pairs\""));
  CHECK_THAT(forks["notes"].dump(), ContainsSubstring("vrope is not paired") &&
                                        ContainsSubstring("a fork of step 3 of strong ("));
  CHECK(Json::parse(phasor_output({"report", small / "tuned", "--json"}))["arms"].size() == 2);
}

}  // namespace phasor::test
