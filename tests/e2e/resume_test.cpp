#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include "checkpoints/checkpoint.h"
#include "datasets/text/synthetic.h"
#include "launch/trainer/run/run_folder.h"
#include "tests/e2e/small_run.h"

namespace phasor::test {
namespace {

using Catch::Matchers::ContainsSubstring;

/// Trains `whole`, and copies it to `cut` as if that had been killed before its last checkpoint.
Losses whole_and_cut(const SmallRun& small, int ranks = 1) {
  Losses whole = small.train("whole", {"checkpoint.every=15"}, ranks);
  fs::copy(small / "whole", small / "cut", fs::copy_options::recursive);
  fs::remove_all(small.checkpoint("cut", 20));
  fs::remove(small / "cut/results.json");
  return whole;
}

}  // namespace

TEST_CASE("a run that is killed twice ends bit for bit as if it never was", "[resume][.slow]") {
  const auto [ranks, precision] =
      GENERATE(table<int, std::string>({{1, "fp32"}, {2, "fp32"}, {2, "bf16"}}));
  CAPTURE(ranks, precision);
  const SmallRun small;
  const Arguments settings{"train.steps=150", "checkpoint.every=4", "eval.every=10",
                           "train.micro_batch=3", "train.precision=" + precision};
  const Losses whole = small.train("whole", settings, ranks);
  small.train_and_kill("killed", settings, ranks, 4);
  small.train_and_kill("killed", settings, ranks, 20);  // in the second epoch
  CHECK(small.train("killed", settings, ranks) == whole);
  CHECK(small.evaluations("killed") == small.evaluations("whole"));
  CHECK(small.state_checksums("killed", 150) == small.state_checksums("whole", 150));
  CHECK(small.results("killed")["best"] == small.results("whole")["best"]);
  CHECK(read_json(small / "killed/run.json")["jobs"].back()["plan"]["start_step"] >= 20);
}

TEST_CASE("a run resumes on other ranks and micro-batches, with its data moved", "[resume]") {
  const SmallRun small;
  const Losses whole = whole_and_cut(small, 2);
  fs::rename(small / "data", small / "moved");
  const Losses resumed = small.train(
      "cut", {"train.micro_batch=1", "eval.lengths=[8]", "data.path=" + (small / "moved").string()},
      3);
  CHECK(largest_gap(resumed, whole) < 1e-4);
}

TEST_CASE("a run whose newest checkpoint is damaged goes on from the one before", "[resume]") {
  const SmallRun small;
  const Losses whole = small.train("run", {"checkpoint.every=15"});
  const std::string state = small.state_checksums("run", 20);
  fs::resize_file(small.checkpoint("run", 20) / "adam_mean.safetensors", 100);
  CHECK(small.train("run", {"checkpoint.every=15"}) == whole);
  CHECK(small.state_checksums("run", 20) == state);
}

TEST_CASE("a change that makes another run is refused, shown, and loses nothing", "[resume]") {
  const SmallRun small;
  whole_and_cut(small);
  prepare_synthetic({.out = small / "other", .seed = 1, .documents = 3});
  const std::string config = read_file(small / "cut/config.toml", 1 << 20);
  const std::string message =
      small.refusal("cut",
                    {"model.layers=3", "encoding.name=rope", "seed=1", "optimizer.lr=0.5",
                     "train.global_batch=8", "data.path=" + (small / "other").string()},
                    2);
  for (const char* change : {"model.layers: 2 -> 3", R"(encoding.name: "carope" -> "rope")",
                             "seed: 0 -> 1", "optimizer.lr: 0.003 -> 0.5",
                             "train.global_batch: 7 -> 8", "data: fingerprint", "--fork"}) {
    CHECK_THAT(message, ContainsSubstring(change));
  }
  CHECK_THAT(small.refusal("cut", {"encoding.base=50"}), ContainsSubstring("encoding.base"));
  CHECK_THAT(small.refusal("cut", {"train.steps=18"}), ContainsSubstring("less than the 20 steps"));
  CHECK(read_file(small / "cut/config.toml", 1 << 20) == config);
  CHECK(small.losses("cut").size() == 20);
}

TEST_CASE("a finished run stays as it is, until its steps are raised", "[resume]") {
  const SmallRun small;
  const Losses first = small.train("run");
  const Json results = small.results("run");
  CHECK(small.train("run") == first);
  CHECK(small.results("run") == results);
  const ProcessResult longer = run_phasor(small.arguments("run", {"train.steps=25"}));
  CHECK(longer.status == 0);
  CHECK_THAT(longer.err, ContainsSubstring("moves the learning rate schedule"));
  Losses all = small.losses("run");
  CHECK(all.size() == 25);
  all.resize(20);
  CHECK(all == first);
}

TEST_CASE("a second job is kept out of a run's folder", "[resume][.slow]") {
  const SmallRun small;
  const auto first = lock_run(small / "run", 600);
  CHECK_THAT(small.refusal("run", {}), ContainsSubstring("another job is training"));
}

TEST_CASE("a fork takes the whole state, and the changes that make sense", "[resume]") {
  const SmallRun small;
  const Losses whole = whole_and_cut(small);
  const std::string from = small / "cut";
  const Losses tail(whole.begin() + 15, whole.end());
  CHECK(small.train("same", {"--fork", from}) == tail);
  CHECK(small.state_checksums("same", 20) == small.state_checksums("whole", 20));

  const Losses faster = small.train("faster", {"--fork", from, "optimizer.lr=0.03"});
  CHECK(faster[0] == tail[0]);
  CHECK(faster[1] != tail[1]);
  CHECK(small.train("other", {"--fork", from, "encoding.name=learned", "train.global_batch=4"})
            .size() == 5);
  CHECK(small.results("other")["samples"] == (15 * 7) + (5 * 4));
  CHECK_THAT(small.refusal("wider", {"--fork", from, "model.width=64"}),
             ContainsSubstring("257x32 there, and 257x64"));
  CHECK_THAT(small.refusal("heads", {"--fork", from, "model.heads=4"}),
             ContainsSubstring("differs from the 2 heads"));
}

TEST_CASE("a fork is not taken for the run that its folder already holds", "[resume]") {
  const SmallRun small;
  small.train("first", {"train.steps=2"});
  const Arguments fork{"--fork", small / "first", "train.steps=4"};
  small.train("second", fork);
  CHECK(small.train("second", fork).size() == 2);
  CHECK_THAT(small.refusal("first", {"--fork", small / "second"}),
             ContainsSubstring("already holds another run"));
}

TEST_CASE("model.init takes another run's weights and nothing else", "[resume]") {
  const SmallRun small;
  small.train("first");
  const Losses second = small.train(
      "second", {"model.init=" + (small / "first").string(), "checkpoint.initial=true"});
  CHECK(second.size() == 20);
  const Checkpoint start = read_checkpoint(small.checkpoint("second", 0), {"model", "adam_mean"});
  const Checkpoint end = read_checkpoint(small.checkpoint("first", 20), {"model"});
  for (const auto& [name, weight] : end.groups.at("model")) {
    CHECK(start.groups.at("model").at(name).equal(weight));
    CHECK_FALSE(start.groups.at("adam_mean").at(name).any().item<bool>());
  }
}

}  // namespace phasor::test
