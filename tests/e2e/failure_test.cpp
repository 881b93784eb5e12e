#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <csignal>

#include "checkpoints/store.h"
#include "datasets/text/synthetic.h"
#include "tests/checkpoints/sample.h"
#include "tests/e2e/job.h"

namespace phasor::test {
namespace {

using Catch::Matchers::ContainsSubstring;

const Arguments kEndless{"train.steps=1e6", "checkpoint.every=5", "train.timeout_seconds=3"};

std::string failure_of(const Arguments& command, int status) {
  const ProcessResult result = Process(joined({"timeout", "60"}, command)).wait();
  INFO(result.err);
  REQUIRE(result.status == status);
  REQUIRE(result.err.find("error: ") == result.err.rfind("error: "));
  return result.err;
}

}  // namespace

TEST_CASE("a frozen rank ends the job and is named", "[failure][.slow]") {
  const int frozen = GENERATE(0, 2);
  const SmallRun small;
  Job job(phasor_command(small.arguments("run", joined(kEndless, {"train.shard=gradients"})), 3));
  job.await_checkpoint(small / "run", 5);
  kill(job.rank(frozen), SIGSTOP);
  const ProcessResult result = job.wait();
  CHECK(result.status == 1);
  CHECK_THAT(result.err, ContainsSubstring(
                             fmt::format("error: rank {} on {}: no answer", frozen, host_name())));
  phasor_output({"inspect", small / "run", "--verify"});
}

TEST_CASE("a rank that hangs in a read ends the job and is named", "[failure][.slow]") {
  const SmallRun small;
  const Arguments hangs = with_faults({"PHASOR_SLOW_READS=train-0", "PHASOR_SLOW_MS=600000"});
  CHECK_THAT(failure_of(with_one_odd_rank(small.arguments("run", kEndless), 3, 1, hangs), 1),
             ContainsSubstring(fmt::format("error: rank 1 on {}: stalled", host_name())));
  // With nobody left to wait for it.
  CHECK_THAT(failure_of(joined(hangs, phasor_command(small.arguments("alone", kEndless))), 1),
             ContainsSubstring("for its data"));
}

TEST_CASE("a run whose checkpoints have vanished does not start over", "[failure]") {
  const SmallRun small;
  small.train_and_kill("run", kEndless, 1, 10);
  fs::rename(small / "run/checkpoints", small / "unmounted");
  const std::string metrics = read_file(small / "run/metrics.jsonl", 1 << 20);
  CHECK_THAT(small.refusal("run", kEndless), ContainsSubstring("none is here now"));
  CHECK(read_file(small / "run/metrics.jsonl", 1 << 20) == metrics);
}

TEST_CASE("a dead rank ends the job", "[failure]") {
  const SmallRun small;
  Job job(phasor_command(small.arguments("run", kEndless), 2));
  job.await_checkpoint(small / "run", 5);
  kill(job.rank(1), SIGKILL);
  const ProcessResult result = job.wait();
  CHECK(result.status != 0);
  CHECK_THAT(result.err, ContainsSubstring("rank 1"));
}

TEST_CASE("a lone rank whose mpirun is killed saves and stops", "[failure][.slow]") {
  const SmallRun small;
  Job job(joined({"mpirun", "-n", "1"}, phasor_command(small.arguments("run", kEndless))));
  job.await_checkpoint(small / "run", 5);
  kill(job.id(), SIGKILL);
  await("it has stopped", [&] { return fs::exists(small / "run/results.json"); });
  CHECK(small.results("run")["reason"] == "its launcher has died");

  // Killed earlier, it leaves a rank that has never been in touch with it.
  const Arguments late{"mpirun",     "-n", "1",
                       "sh",         "-c", R"(exec 2>"$0"; kill -KILL $PPID; sleep 0.2; exec "$@")",
                       small / "log"};
  Process(joined(late, phasor_command(small.arguments("late")))).wait();
  await("it has given up", [&] {
    return read_file(small / "log", 1 << 20).find("cannot reach the launcher") != std::string::npos;
  });
  CHECK_FALSE(fs::exists(small / "late"));
}

TEST_CASE("metrics that cannot be written fail the job, but cost no checkpoint",
          "[failure][.slow]") {
  const SmallRun small;
  // Only the root writes metrics.
  const Arguments full = with_faults({"PHASOR_FULL_DISK=metrics.jsonl"});
  CHECK_THAT(
      failure_of(with_one_odd_rank(small.arguments("run", {"train.shard=optimizer"}), 2, 0, full),
                 1),
      ContainsSubstring("metrics.jsonl: cannot write: No space left"));
  verify_checkpoint(small.checkpoint("run", 20));
}

TEST_CASE("a disk that fills under one rank's part costs no checkpoint", "[failure][.slow]") {
  const SmallRun small;
  const Arguments settings{"checkpoint.every=5", "checkpoint.keep_last=1", "train.shard=optimizer"};
  const Arguments full = with_faults({"PHASOR_FULL_DISK=step-00000010.partial/adam_variance"});
  CHECK_THAT(failure_of(with_one_odd_rank(small.arguments("run", settings), 2, 1, full), 1),
             ContainsSubstring("rank 1 on") && ContainsSubstring("No space left"));
  CHECK(names_in(small / "run/checkpoints") == Arguments{"step-00000005"});
  CHECK(small.train("run", settings, 2).size() == 20);
}

TEST_CASE("damage that one rank finds sends all back, and without a whole one they refuse",
          "[failure]") {
  const SmallRun small;
  const Arguments settings{"checkpoint.every=15", "train.shard=gradients"};
  const Losses whole = small.train("run", settings, 2);
  const auto damage = [&](int64_t step) {
    flip_bit(small.checkpoint("run", step) / "adam_variance-00001-of-00002.safetensors", 9000);
  };
  damage(20);
  damage(15);
  CHECK_THAT(small.refusal("run", settings, 2),
             ContainsSubstring("no checkpoint of this run is whole"));
  damage(15);
  const ProcessResult result = run_phasor(small.arguments("run", settings), 2);
  CHECK_THAT(result.err,
             ContainsSubstring("step-00000020.damaged, and going back to step-00000015"));
  CHECK(small.losses("run") == whole);
  CHECK(fs::exists(small.checkpoint("run", 20)));
}

TEST_CASE("ranks with another config, data or build are refused", "[failure]") {
  const SmallRun small;
  const Arguments arguments = small.arguments("run");
  const auto refusal_with = [&](const std::string& script, const std::string& word) {
    return failure_of(with_one_odd_rank(arguments, 2, 1, {"sh", "-c", script, word}), 2);
  };
  CHECK_THAT(refusal_with(R"(exec "$@" --set "$0")", "optimizer.lr=0.5"),
             ContainsSubstring("optimizer.lr = 0.003, and rank 1 on") &&
                 ContainsSubstring("optimizer.lr = 0.5"));
  prepare_synthetic({.out = small / "other", .seed = 1, .documents = 3});
  CHECK_THAT(refusal_with(R"(exec "$@" --set "data.path=$0")", small / "other"),
             ContainsSubstring("same data on every host"));
  fs::copy(phasor_command({}).front(), small / "rebuilt");
  std::ofstream(small / "rebuilt", std::ios::app) << "changed";
  CHECK_THAT(refusal_with(R"(shift; exec "$0" "$@")", small / "rebuilt"),
             ContainsSubstring("start the same program"));
}

TEST_CASE("a job that would idle its GPUs or its Slurm tasks is refused", "[failure]") {
  const SmallRun small;
  const auto under = [&](const std::string& variable, const Arguments& settings) {
    return joined({"env", "CUDA_VISIBLE_DEVICES=", variable},
                  phasor_command(small.arguments("run", joined(settings, {"--dry-run"}))));
  };
  CHECK_THAT(failure_of(under("SLURM_JOB_GPUS=0", {"train.device=auto"}), 2),
             ContainsSubstring("has allocated GPUs (SLURM_JOB_GPUS=0)"));
  CHECK(Process(under("SLURM_JOB_GPUS=0", {"train.device=cpu"})).wait().status == 0);
  CHECK_THAT(failure_of(under("SLURM_NTASKS=8", {}), 2),
             ContainsSubstring("SLURM_NTASKS=8, but MPI's size is 1"));
  CHECK_THAT(failure_of(under("SLURM_STEP_NUM_TASKS=8", {}), 2), ContainsSubstring("--mpi=pmix"));
  CHECK_THAT(failure_of(under("PMI_SIZE=2", {}), 2), ContainsSubstring("Open MPI's `mpirun`"));
  CHECK_THAT(failure_of(joined({"env", "RANK=1"}, under("WORLD_SIZE=2", {})), 2),
             ContainsSubstring("torchrun"));
}

}  // namespace phasor::test
