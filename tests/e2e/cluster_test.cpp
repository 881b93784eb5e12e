#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <csignal>

#include "tests/datasets/sample_text.h"
#include "tests/e2e/job.h"

namespace phasor::test {
namespace {

using Catch::Matchers::ContainsSubstring;

ProcessResult on_two_hosts(const SmallRun& small, const Arguments& arguments,
                           const fs::path& cut_at = "") {
  const Arguments script{"timeout",    "60",  "bash", source_folder() / "tests/e2e/two_hosts.sh",
                         small.path(), cut_at};
  ProcessResult result = Process(joined(script, phasor_command(arguments))).wait();
  if (result.status == 77) SKIP("needs `ip`, and the right to make user and network namespaces");
  return result;
}

ProcessResult run_script(const std::string& name, const Arguments& arguments) {
  return Process(joined({"bash", source_folder() / "scripts" / name}, arguments)).wait();
}

}  // namespace

TEST_CASE("two hosts train over TCP, and resume after their link is cut", "[cluster][.slow]") {
  const SmallRun small;
  const Arguments settings{"train.exact=true",        "train.micro_batch=2",
                           "train.steps=100",         "checkpoint.every=10",
                           "checkpoint.keep_last=10", "train.timeout_seconds=3"};
  const Arguments sharded = small.arguments("run", joined(settings, {"train.shard=gradients"}));
  const ProcessResult cut = on_two_hosts(small, sharded, small.checkpoint("run", 10));
  INFO(cut.err);
  CHECK(cut.status == 128 + SIGKILL);
  CHECK_THAT(cut.err, ContainsSubstring("rank 1 on host-b: no answer"));
  CHECK(on_two_hosts(small, sharded).status == 0);
  CHECK(read_json(small / "run/run.json")["hosts"] == Json{"host-a", "host-b"});
  CHECK(small.losses("run") == small.train("alone", settings));
}

TEST_CASE("doctor names the transport between two hosts, and advises on it", "[cluster]") {
  const SmallRun small;
  const ProcessResult result = on_two_hosts(small, {"doctor", "--set", "train.device=cpu"});
  INFO(result.err);
  CHECK(result.status == 0);
  CHECK_THAT(result.out, ContainsSubstring("MPI by TCP over a, TCP over b") &&
                             ContainsSubstring("host-b") &&
                             ContainsSubstring("MPI uses TCP between hosts"));
}

TEST_CASE("doctor fails a launch that training would refuse", "[cluster]") {
  const ProcessResult result =
      Process(joined({"env", "SLURM_NTASKS=4"},
                     phasor_command({"doctor", "--json", "--set", "train.device=cpu"}, 2)))
          .wait();
  CHECK(result.status == 1);
  const Json findings = Json::parse(result.out);
  CHECK(findings["ranks"].size() == 2);
  CHECK(findings["all_reduce"]["correct"] == true);
  CHECK(findings["kernels"]["failed"].empty());
  CHECK_THAT(findings["problems"].at(0), ContainsSubstring("SLURM_NTASKS=4"));
}

TEST_CASE("staged data trains alike, is copied once, and is checked on the way",
          "[cluster][.slow]") {
  const SmallRun small;
  const Arguments staged{"data.stage=" + (small / "local").string(), "train.shuffle_block=4"};
  const Losses direct = small.train("direct", {"train.shuffle_block=4"}, 2);
  const fs::path shard = small / "data/train-00000.h5";
  const std::string bytes = read_file(shard, 1 << 20);
  flip_byte(shard, 5000);
  CHECK_THAT(small.refusal("first", staged, 2), ContainsSubstring("train-00000.h5: damaged"));
  small.write(shard, bytes);
  CHECK(small.train("first", staged, 2) == direct);
  small.write(shard, std::string(bytes.size(), 'x'));
  CHECK(small.train("second", staged, 2) == direct);
}

TEST_CASE("a short chaos run ends bit for bit", "[cluster][.slow]") {
  const Folder folder;
  for (const auto& [context, faults] : {std::pair{"1", "16"}, {"2", "8"}}) {
    const ProcessResult result = run_script(
        "chaos.sh", {"--faults", faults, "--context-ranks", context, "--out", folder / context});
    INFO(result.err << result.out);
    CHECK(result.status == 0);
    CHECK_THAT(result.out, ContainsSubstring("bit for bit"));
  }
}

TEST_CASE("the acceptance job passes on CPU ranks", "[cluster][.slow]") {
  const Folder folder;
  const ProcessResult result = run_script(
      "acceptance.sh", {"--device", "cpu", "--ranks", "2", "--out", folder / "out", "--",
                        "--oversubscribe", "--mca", "pml", "ob1", "--mca", "btl", "self,sm"});
  INFO(result.err << result.out);
  CHECK(result.status == 0);
  CHECK_THAT(result.out, ContainsSubstring("% of linear"));
}

}  // namespace phasor::test
