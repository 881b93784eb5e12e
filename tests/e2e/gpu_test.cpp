#include <catch2/matchers/catch_matchers_string.hpp>
#include <csignal>

#include "tests/e2e/small_sweep.h"
#include "tests/support/devices.h"

namespace phasor::test {
namespace {

using Catch::Matchers::ContainsSubstring;

const std::string kOnGpu = "train.device=cuda";

/// NCCL refuses two ranks of one host on one GPU. So with a single GPU, each rank claims a host of
/// its own, and they talk over the loopback interface.
Arguments on_two_gpu_ranks(const Arguments& arguments) {
  Arguments command = phasor_command(arguments, 2);
  if (cuda::device_count() == 1) {
    command.insert(command.end() - std::ssize(arguments) - 1,
                   {"sh", "-c", R"(NCCL_HOSTID="rank$OMPI_COMM_WORLD_RANK" exec "$@")", "sh", "env",
                    "NCCL_NET=Socket", "NCCL_SOCKET_IFNAME=lo"});
  }
  command.insert(command.begin() + 1, {"--timeout", "90"});
  return command;
}

}  // namespace

TEST_CASE("training on a GPU follows the CPU, with every kernel in use", "[train][gpu]") {
  gpu_or_skip();
  const SmallRun small;
  const Losses expected = small.train("cpu");
  CHECK(largest_gap(small.train("fp32", {kOnGpu, "train.precision=fp32"}), expected) < 1e-4);
  const ProcessResult bf16 = run_phasor(small.arguments("bf16", {"train.device=auto"}));
  CHECK_THAT(bf16.err, ContainsSubstring(cuda::properties().name));
  CHECK_THAT(bf16.err, !ContainsSubstring("MISMATCH"));
  CHECK(largest_gap(small.losses("bf16"), expected) < 1e-2);
  CHECK(std::abs(small.results("bf16")["eval"]["loss"].get<double>() -
                 small.results("cpu")["eval"]["loss"].get<double>()) < 1e-2);

  const auto sample = [&](const std::string& device) {
    return phasor_output({"generate", small / "bf16", "--prompt", "ab", "--set", device});
  };
  CHECK(sample(kOnGpu) == sample("train.device=cpu"));
}

TEST_CASE("two ranks over NCCL follow one", "[train][gpu]") {
  gpu_or_skip();
  const SmallRun small;
  // Wide enough for several buckets.
  Arguments settings{kOnGpu, "train.precision=fp32", "model.width=768", "model.heads=12",
                     "optimizer.lr=1e-4"};
  const Losses alone = small.train("one", settings);
  settings.emplace_back("train.micro_batch=3");
  const ProcessResult result = Process(on_two_gpu_ranks(small.arguments("two", settings))).wait();
  INFO(result.err);
  REQUIRE(result.status == 0);
  CHECK(largest_gap(small.losses("two"), alone) < 1e-4);
}

TEST_CASE("an exact bf16 run has the same bits on one GPU rank and on two sharded ones",
          "[exact][gpu]") {
  gpu_or_skip();
  const SmallRun small;
  const Arguments settings{kOnGpu,
                           "train.exact=true",
                           "model.width=768",
                           "model.heads=12",
                           "train.steps=8",
                           "data.sequence_length=512",
                           "train.micro_batch=2",
                           "encoding.name=carope+learned"};
  const Losses alone = small.train("one", settings);
  const ProcessResult result =
      Process(on_two_gpu_ranks(small.arguments("two", joined(settings, {"train.shard=gradients"}))))
          .wait();
  INFO(result.err);
  REQUIRE(result.status == 0);
  CHECK(small.losses("two") == alone);
  CHECK(small.evaluations("two") == small.evaluations("one"));
}

TEST_CASE("a rank that freezes while the other's GPU is in NCCL ends the job", "[failure][gpu]") {
  gpu_or_skip();
  const SmallRun small;
  Job job(on_two_gpu_ranks(small.arguments(
      "run", {kOnGpu, "train.steps=1e6", "checkpoint.every=5", "train.shard=gradients",
              "train.micro_batch=1", "train.timeout_seconds=10"})));
  job.await_checkpoint(small / "run", 5);
  kill(job.rank(1), SIGSTOP);
  const ProcessResult result = job.wait();
  CHECK(result.status == 1);
  CHECK_THAT(result.err, ContainsSubstring("error: rank 1 on"));
}

TEST_CASE("a sweep keeps its NCCL group from run to run, and scores benchmarks", "[sweep][gpu]") {
  gpu_or_skip();
  const SmallSweep small;
  small.write("q.jsonl", R"({"ctx": "a", "endings": ["ZZZ", "abc"], "label": 1})");
  const ProcessResult result = Process(on_two_gpu_ranks(small.sweep("out", R"(
train = { device = "cuda", precision = "fp32", shard = "optimizer" }
eval = { passkey_trials = 2, lengths = [128], choices = "q.jsonl" }
sweep = { ranks_per_run = 2, grid.encoding.name = ["rotary", "carope"] }
)")))
                                   .wait();
  INFO(result.err);
  REQUIRE(result.status == 0);
  CHECK(largest_gap(small.losses("out/carope"), small.train("cpu")) < 1e-4);
  CHECK(small.results("out/carope")["eval"]["choices"]["accuracy"] == 1);
}

TEST_CASE("two ranks on one GPU get one clear message", "[train][gpu]") {
  gpu_or_skip();
  if (cuda::device_count() > 1) SKIP("more than one GPU");
  CHECK_THAT(SmallRun().refusal("run", {kOnGpu}, 2), ContainsSubstring("one rank per GPU"));
}

TEST_CASE("a killed bf16 run resumes on a GPU", "[resume][gpu]") {
  gpu_or_skip();
  const SmallRun small;
  const Arguments settings{kOnGpu, "train.steps=100", "checkpoint.every=4", "optimizer.lr=1e-3"};
  const Losses whole = small.train("whole", settings);
  small.train_and_kill("killed", settings, 1, 20);
  CHECK(largest_gap(small.train("killed", settings), whole) < 2e-3);
}

}  // namespace phasor::test
