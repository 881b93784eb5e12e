#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <csignal>
#include <thread>

#include "checkpoints/store.h"
#include "tests/e2e/job.h"

namespace phasor::test {
namespace {

using Catch::Matchers::ContainsSubstring;

const Arguments kUntilStopped{"train.steps=1e6", "checkpoint.every=5", "schedule.name=constant",
                              "schedule.warmup_steps=0"};

int64_t saved_step(const SmallRun& small) {
  const auto saved = CheckpointStore(small / "run/checkpoints", {}).list();
  return saved.empty() ? 0 : saved.rbegin()->first;
}

void check_stopped(const SmallRun& small, const ProcessResult& result, const std::string& reason) {
  INFO(result.err);
  REQUIRE(result.status == 75);
  CHECK_THAT(result.err, ContainsSubstring(reason));
  CHECK(small.results("run")["status"] == "stopped");
  CHECK(small.results("run")["step"] == saved_step(small));
  CHECK(std::ssize(small.losses("run")) == saved_step(small));
}

}  // namespace

TEST_CASE("signals, a STOP file and the clock each save one step and exit 75",
          "[preemption][.slow]") {
  const SmallRun small;
  const Arguments settings = joined(kUntilStopped, {"train.shard=optimizer"});
  const auto interrupt = [&](const std::function<void(Job&)>& act) {
    Job job(phasor_command(small.arguments("run", settings), 2));
    job.await_checkpoint(small / "run", saved_step(small) + 1);
    act(job);
    return job.wait();
  };
  check_stopped(small, interrupt([](Job& job) { kill(job.id(), SIGUSR1); }), "got SIGUSR1");
  check_stopped(small, interrupt([](Job& job) { kill(job.rank(1), SIGTERM); }),
                "rank 1 got SIGTERM");
  check_stopped(small, interrupt([&](Job&) { small.write("run/STOP", ""); }), "STOP file");
  CHECK_FALSE(fs::exists(small / "run/STOP"));
  // This leaves no time to save.
  interrupt([](Job& job) { kill(job.id(), SIGTERM); });
  phasor_output({"inspect", small / "run", "--verify"});
  check_stopped(small,
                run_phasor(small.arguments("run", joined(settings, {"train.max_minutes=0.01"})), 2),
                "train.max_minutes");

  const Losses losses = small.losses("run");
  CHECK(small.train("calm", joined(settings, {fmt::format("train.steps={}", losses.size())}), 2) ==
        losses);
}

TEST_CASE("an evaluation that is interrupted or fails is made up for on resume", "[preemption]") {
  const SmallRun small;
  const Arguments settings{"train.steps=2", "eval.every=1"};
  small.train("calm", settings);
  // Each launch is out of time after one step.
  const Arguments hurried = small.arguments("run", joined(settings, {"train.max_minutes=1e-9"}));
  check_stopped(small, run_phasor(hurried), "train.max_minutes");
  CHECK(small.evaluations("run").empty());

  const fs::path shard = small / "data/val-00000.h5";
  const std::string bytes = read_file(shard, 1 << 20);
  small.write(shard, std::string(bytes.size(), 'x'));
  CHECK_THAT(small.refusal("failed", {"train.steps=2"}), ContainsSubstring("val-00000.h5"));
  CHECK(fs::exists(small.checkpoint("failed", 2)));
  small.write(shard, bytes);

  CHECK(small.train("run", settings) == small.losses("calm"));
  CHECK(small.evaluations("run") == small.evaluations("calm"));
  small.train("failed", settings);
  CHECK(small.results("failed")["eval"] == small.results("calm")["eval"]);
}

TEST_CASE("a background save holds its own step, and minutes can set the pace", "[preemption]") {
  const SmallRun small;
  const Arguments settings{"checkpoint.keep_last=20", "train.steps=6"};
  small.train("blocking", joined(settings, {"checkpoint.every=1", "checkpoint.background=false"}));
  small.train("background", joined(settings, {"checkpoint.every_minutes=1e-9"}));
  for (int64_t step = 1; step <= 6; ++step) {
    CHECK(small.state_checksums("background", step) == small.state_checksums("blocking", step));
  }
}

}  // namespace phasor::test
