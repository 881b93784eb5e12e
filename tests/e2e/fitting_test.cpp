#include "launch/trainer/fitting.h"

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include "platform/core/text.h"
#include "tests/e2e/small_video_run.h"

namespace phasor::test {
namespace {

using Catch::Matchers::ContainsSubstring;

constexpr uint64_t kGiB = uint64_t{1} << 30;

Arguments assignments_in(const Json& advice) {
  Arguments all;
  for (const auto& [key, value] : advice.at("settings").items())
    all.push_back(key + "=" + value.dump());
  return all;
}

Json dry_run(const SmallRun& small, const Arguments& settings) {
  return Json::parse(
      phasor_output(small.arguments("run", joined(settings, {"--dry-run", "--json"}))));
}

/// Requires advice that fits, and that a run with it plans as much as the advice says.
Json followed_advice(const SmallRun& small, const Arguments& settings, const std::string& memory) {
  const Arguments planned = joined(settings, {"--ranks", "8", "train.device=cuda"});
  const Json advice = dry_run(small, joined(planned, {"--memory", memory}))["advice"];
  CAPTURE(advice);
  REQUIRE(advice["fits"] == true);
  const Json plan = dry_run(small, joined(planned, assignments_in(advice)));
  CHECK(plan["memory_bytes"] == advice["memory_bytes"]);
  CHECK(plan["memory_bytes"] <= parse_bytes(memory).value());
  return plan;
}

}  // namespace

TEST_CASE("a size of memory is read with its unit", "[fitting]") {
  for (const char* text : {"40GiB", "40 gib", " 40G ", "40960MiB"})
    CHECK(parse_bytes(text) == 40 * kGiB);
  CHECK(parse_bytes("1.5TB") == 1'500'000'000'000);
  for (const char* text : {"", "40", "GiB", "-1GiB", "0GiB", "nanG", "1e30T", "40,5GiB", "40GiBs"})
    CHECK_FALSE(parse_bytes(text));
}

TEST_CASE("with less memory the plan gives up ever more traffic", "[fitting]") {
  const SmallRun small;
  // 1.5 billion parameters at 18 bytes each are 26 GiB unsharded, 11 GiB at stage 1, and 3 GiB at
  // stage 3.
  const Arguments large{"model.preset=qwen2-1.5b", "model.layers=28",    "model.heads=12",
                        "model.width=1536",        "encoding.name=rope", "train.global_batch=64",
                        "train.micro_batch=1"};
  uint64_t sent = 0;
  for (const char* memory : {"80GiB", "16GiB", "9GiB", "6GiB"}) {
    const Json plan = followed_advice(small, large, memory);
    CAPTURE(memory, plan);
    CHECK(plan["exchange_bytes"] >= std::exchange(sent, plan["exchange_bytes"].get<uint64_t>()));
    CHECK((plan["shard"] == "weights") == (memory[0] == '6'));
  }
  CHECK_THAT(small.refusal("run", joined(large, {"--dry-run", "--ranks", "8", "--memory", "2GiB"})),
             ContainsSubstring("No settings fit 8 ranks") && ContainsSubstring("shard=weights"));
}

TEST_CASE("the plan leaves no rank without a sample", "[fitting]") {
  const SmallRun small;
  CHECK(followed_advice(small, {"train.global_batch=8"}, "1GiB")["context_ranks"] == 1);
  CHECK(followed_advice(small, {"train.global_batch=2"}, "1GiB")["context_ranks"] == 4);
}

TEST_CASE("a run that cannot fit is refused with settings that do", "[fitting]") {
  const SmallRun small;
  // The activations of this micro-batch take terabytes.
  const std::string message = small.refusal(
      "run", {"model.layers=48", "train.global_batch=1000000", "train.micro_batch=1000000"});
  CHECK_THAT(message, ContainsSubstring("a rank needs about") &&
                          ContainsSubstring("It fits in about") &&
                          ContainsSubstring("--set train.micro_batch="));
}

TEST_CASE("Qwen2-7B's second stage fits 8 x 40 GiB, and 131,072 tokens of Qwen2-1.5B 8 x 80",
          "[fitting][video][.slow]") {
  const SmallVideoRun small;
  prepare_moving_shapes({.out = small / "long", .videos = 20, .frames = 32});
  Settings recipe = read_settings(source_folder() / "launch/configs/video/qwen2-7b/stage2.toml");
  for (const char* key : {"model.language", "model.tower", "model.init"}) recipe.erase(key);
  RunConfig config(overlay(recipe, parse_overrides({"data.path=" + (small / "long").string(),
                                                    "chat.format=simple"})),
                   "stage2.toml");
  const auto task = config.own->open_training(config);
  const Hardware gpu{.device = at::kCUDA, .precision = at::kBFloat16};
  const Json advice = find_fitting_settings(
      config, *task, task->data(), gpu, make_plan(config, *task, task->data(), gpu, 8), 40 * kGiB);
  CHECK(task->model().parameters().count() > 8'000'000'000);
  CHECK(advice["fits"] == true);

  const SmallRun text;
  phasor_output({"prepare", "synthetic", "--samples", "20000", "--out", text / "long"});
  text.write("small.toml", R"(task = "text"
data = { path = "long", sequence_length = 131072 }
model = { preset = "qwen2-1.5b", vocabulary = 151936 }
train = { steps = 1, global_batch = 8 }
eval.tokens = 0
)");
  CHECK(followed_advice(text, {}, "80GiB")["parameters"] > 1'500'000'000);
}

}  // namespace phasor::test
