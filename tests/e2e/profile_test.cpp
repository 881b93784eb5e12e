#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_floating_point.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <set>

#include "tests/e2e/small_video_run.h"
#include "tests/support/devices.h"

namespace phasor::test {
namespace {

using Catch::Matchers::ContainsSubstring;
using Catch::Matchers::WithinAbs;

/// What a viewer would make of one process of a trace.
struct TracedRank {
  std::multiset<std::string> threads;
  std::vector<std::string> steps;
  /// By category, on the training thread: the time of events without that of their children.
  std::map<std::string, double> seconds;
};

/// Requires the events of each thread to nest.
std::map<int, TracedRank> read_trace(const fs::path& file) {
  struct Open {
    int64_t end;
    std::string category;
  };
  std::map<int, TracedRank> ranks;
  std::map<int, std::string> thread_names;
  std::map<int, std::vector<Open>> stacks;
  std::map<int, int64_t> last_begin;
  const Json trace = read_json(file);
  for (const Json& event : trace.at("traceEvents")) {
    TracedRank& rank = ranks[event.at("pid")];
    const int thread = event.at("tid");
    if (event.at("name") == "thread_name") {
      rank.threads.insert(thread_names[thread] = event.at("args").at("name"));
    }
    if (event.at("ph") == "M") continue;
    const int64_t begin = std::llround(event.at("ts").get<double>() * 1e3);
    const int64_t length = std::llround(event.at("dur").get<double>() * 1e3);
    std::vector<Open>& stack = stacks[thread];
    while (!stack.empty() && stack.back().end <= begin) stack.pop_back();
    if (event.at("ph") != "X" || length < 0 || begin < std::exchange(last_begin[thread], begin) ||
        (!stack.empty() && begin + length > stack.back().end)) {
      FAIL("out of place: " << event);
    }
    if (thread_names.at(thread) == "training") {
      rank.seconds[event.at("cat")] += 1e-9 * length;
      if (stack.empty()) rank.steps.push_back(event.at("name"));
      if (!stack.empty()) rank.seconds[stack.back().category] -= 1e-9 * length;
    }
    stack.push_back({begin + length, event.at("cat")});
  }
  return ranks;
}

double sum_of_members(const Json& object) {
  double sum = 0;
  for (const Json& member : object) sum += member.get<double>();
  return sum;
}

/// Checks that a run's profile adds up and agrees with its trace, and returns the breakdown.
Json checked_profile(const fs::path& run, const std::vector<std::string>& steps) {
  Json breakdown = read_json(run / "profile/breakdown.json");
  const double step = breakdown.at("step_seconds");
  CHECK_THAT(sum_of_members(breakdown.at("parts")), WithinAbs(step, 1e-9));
  CHECK_THAT(sum_of_members(breakdown.at("phases")), WithinAbs(step, 1e-9));
  for (const char* part : {"products", "attention", "encoding", "norms", "activations"}) {
    CAPTURE(part);
    CHECK(breakdown.at("by_phase").at("forward").at(part) > 0);
    CHECK(breakdown.at("by_phase").at("backward").at(part) > 0);
  }
  for (const char* part : {"data", "loss", "optimizer"}) CHECK(breakdown.at("parts").at(part) > 0);

  std::map<int, TracedRank> traced = read_trace(run / "profile/trace.json");
  REQUIRE(traced.size() == breakdown.at("ranks").size());
  for (const Json& rank : breakdown.at("ranks")) {
    TracedRank& own = traced.at(rank.at("rank").get<int>() + 1);
    CHECK(own.steps == steps);
    for (const auto& part : rank.at("parts").items()) {
      CAPTURE(part.key());
      CHECK_THAT(own.seconds[part.key()] / steps.size(), WithinAbs(part.value(), 1e-9));
    }
  }
  return breakdown;
}

double calls_of_matmul(const Json& breakdown, const Json& shape) {
  for (const Json& product : breakdown.at("products")) {
    Json same = product;
    same.update(shape);
    if (same == product) return product.at("calls");
  }
  return 0;
}

}  // namespace

TEST_CASE("a profile changes nothing of a run, fresh or resumed, and adds up", "[profile]") {
  const SmallRun small;
  const std::string run = R"(it's "a" {run}\)";
  const Arguments settings{"train.steps=10", "schedule.name=constant"};
  const Losses plain = small.train("plain", settings);

  const ProcessResult first =
      run_phasor(small.arguments(run, joined(settings, {"train.steps=9", "--profile", "--json"})));
  INFO(first.err);
  REQUIRE(first.status == 0);
  const Json breakdown =
      checked_profile(small / run, {"step 4", "step 5", "step 6", "step 7", "step 8"});
  CHECK(Json::parse(first.out).at("profile") == breakdown);
  CHECK(first.err.find("positional encoding") < first.err.find("step 9: "));
  CHECK_FALSE(small.results(run).contains("profile"));
  // Each of two layers widens 7 × 32 tokens from 32 to 128, and sums that weight's gradient.
  CHECK(calls_of_matmul(breakdown, R"({"m": 224, "n": 128, "k": 32, "dtype": "fp32",
      "left_transposed": false, "right_transposed": true, "accumulates": false})"_json) == 2);
  CHECK(calls_of_matmul(breakdown, R"({"m": 128, "n": 32, "k": 224, "dtype": "fp32",
      "left_transposed": true, "right_transposed": false, "accumulates": true})"_json) == 2);

  CHECK_THAT(phasor_output(small.arguments(run, joined(settings, {"--profile-steps", "3"}))),
             ContainsSubstring("Step 10 takes") && ContainsSubstring("GFLOP/s"));
  checked_profile(small / run, {"step 10"});
  CHECK(small.losses(run) == plain);
  CHECK(small.state_checksums(run, 10) == small.state_checksums("plain", 10));
}

TEST_CASE("a profile of two ranks shows each, and their exchange", "[profile]") {
  const SmallVideoRun small;
  const Arguments settings{"train.steps=3", "train.shard=gradients", "train.recompute=true"};
  CHECK_THAT(phasor_output(small.arguments("run", joined(settings, {"--profile"})), 2),
             ContainsSubstring("least (rank)"));
  CHECK(small.losses("run") == small.train("plain", settings, 2));
  const Json breakdown = checked_profile(small / "run", {"step 2", "step 3"});
  REQUIRE(breakdown.at("ranks").size() == 2);
  for (const Json& rank : breakdown.at("ranks")) CHECK(rank.at("parts").at("ranks") > 0);
  for (const auto& [process, rank] : read_trace(small / "run/profile/trace.json")) {
    CHECK(rank.threads.count("exchange") == 1);
  }
}

TEST_CASE("a profile that cannot be taken or stored costs no run", "[profile][slow]") {
  const SmallRun small;
  CHECK_THAT(small.refusal("run", {"--profile-steps", "0"}),
             ContainsSubstring("--profile-steps 0: expected 1 to 1000"));
  small.write("run/profile", "a file of the user's");
  const Arguments profiled = small.arguments("run", {"--profile"});
  const ProcessResult blocked = run_phasor(profiled);
  CHECK(blocked.status == 0);
  CHECK_THAT(blocked.out, ContainsSubstring("positional encoding"));
  CHECK_THAT(blocked.err, ContainsSubstring("the profile is not stored"));
  CHECK(small.losses("run").size() == 20);
  const ProcessResult finished = run_phasor(profiled);
  CHECK(finished.status == 0);
  CHECK_THAT(finished.err, ContainsSubstring("before any step was profiled"));
}

TEST_CASE("a run that diverges reports the steps profiled until then", "[profile][slow]") {
  const SmallRun small;
  const ProcessResult result =
      run_phasor(small.arguments("run", {"optimizer.lr=1", "optimizer.weight_decay=1001",
                                         "--profile-steps", "100", "--json"}));
  REQUIRE(result.status == 1);
  const Json results = Json::parse(result.out);
  CHECK(results.at("profile").at("first_step") == 2);
  CHECK(results.at("profile").at("steps") == results.at("step").get<int>() - 1);
}

TEST_CASE("a profile on a GPU goes by the device's clock", "[profile][gpu]") {
  gpu_or_skip();
  const SmallRun small;
  const Arguments settings{"train.device=cuda", "train.exact=true"};
  CHECK(small.train("run", joined(settings, {"--profile-steps", "2"})) ==
        small.train("plain", settings));
  CHECK(checked_profile(small / "run", {"step 4", "step 5"}).at("clock") == "device");
}

}  // namespace phasor::test
