#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <csignal>

#include "datasets/text/synthetic.h"
#include "tests/e2e/small_sweep.h"

namespace phasor::test {
namespace {

using Catch::Matchers::ContainsSubstring;

constexpr const char* kGrid = R"([sweep]
baseline = "rope"
grid = { "encoding.name" = ["rope", "carope"], seed = [0, 1] }
)";
const Arguments kNames{"carope,seed=0", "carope,seed=1", "rope,seed=0", "rope,seed=1"};

}  // namespace

TEST_CASE("a killed sweep ends as an undisturbed one, and a run repeats from its config",
          "[sweep][.slow]") {
  const SmallSweep small;
  const Arguments longer{"--set", "train.steps=60", "--set", "checkpoint.every=5"};
  phasor_output(small.sweep("calm", kGrid, longer), 2);
  CHECK(small.runs_in("calm") == kNames);

  Job job(phasor_command(small.sweep("killed", kGrid, longer), 2));
  job.await_checkpoint(small / "killed/rope,seed=1", 5);
  job.kill_all();
  job.wait();
  CHECK_THAT(phasor_output({"report", small / "killed"}),
             ContainsSubstring("of 4 runs have not finished"));
  phasor_output(small.sweep("killed", kGrid, longer), 2);
  CHECK(small.launches("killed/rope,seed=1") == 2);
  for (const std::string& name : kNames) {
    CHECK(small.losses("killed/" + name) == small.losses("calm/" + name));
    CHECK(small.state_checksums("killed/" + name, 60) == small.state_checksums("calm/" + name, 60));
  }
  CHECK(read_file(small / "killed/summary.csv", 1 << 20) ==
        read_file(small / "calm/summary.csv", 1 << 20));

  phasor_output({"train", small / "calm/carope,seed=1/config.toml", "--out", small / "again"});
  CHECK(small.state_checksums("again", 60) == small.state_checksums("calm/carope,seed=1", 60));
}

TEST_CASE("groups of ranks compute what a job of that size does", "[sweep]") {
  const SmallSweep small;
  const Arguments arguments = small.sweep(
      "out", kGrid, {"--set", "sweep.ranks_per_run=2", "--set", "train.shard=optimizer"});
  CHECK_THAT(phasor_mistake(arguments, 3), ContainsSubstring("3 ranks do not divide"));
  phasor_output(arguments, 4);
  CHECK(small.losses("out/carope,seed=1") ==
        small.train("pair", {"seed=1", "train.shard=optimizer"}, 2));
}

TEST_CASE("run again, a sweep adds points and renames, repeats or changes none", "[sweep]") {
  const SmallSweep small;
  phasor_output(
      small.sweep("out", "sweep.grid.encoding.name = ['rope']\ncheckpoint.final = false"));
  phasor_output(small.sweep("out", kGrid));
  CHECK(small.runs_in("out") == Arguments{"carope,seed=0", "carope,seed=1", "rope", "rope,seed=1"});
  CHECK(small.launches("out/rope") == 1);
  CHECK_THAT(phasor_mistake(small.sweep("out", kGrid, {"--set", "optimizer.lr=0.5"})),
             ContainsSubstring("optimizer.lr: 0.003 -> 0.5"));
  phasor_output(small.sweep(
      "out", kGrid, {"--set", "sweep.grid.data.path=['" + (small / "./data").string() + "']"}));
  CHECK(small.runs_in("out").size() == 4);
}

TEST_CASE("a run that was extended is not paired with a fresh one of its length", "[sweep]") {
  const SmallSweep small;
  const Arguments shorter{"--set", "encoding.name=rope", "--set", "seed=0",
                          "--set", "train.steps=10"};
  phasor_output(small.sweep("out", kGrid, shorter));
  CHECK_THAT(
      phasor_output(small.sweep("out", kGrid, {"--set", "seed=0"})),
      ContainsSubstring("not paired") && ContainsSubstring("Not like the baseline in train.steps"));
}

TEST_CASE("a mistake in the last point stops a sweep before its first", "[sweep]") {
  const SmallSweep small;
  CHECK_THAT(phasor_mistake(small.sweep("out", "sweep.grid.model.heads = [2, 5]"), 2),
             ContainsSubstring("out.toml:2: model.heads = 5 does not divide") &&
                 ContainsSubstring("heads=5"));
  CHECK_FALSE(fs::exists(small / "out"));
}

TEST_CASE("the tasks of an array run side by side, each the point that a dry run lists",
          "[sweep]") {
  const SmallSweep small;
  const Arguments arguments = small.sweep("out", kGrid);
  const Json points =
      Json::parse(phasor_output(joined(arguments, {"--dry-run", "--json"})))["points"];
  CHECK_FALSE(fs::exists(small / "out"));
  std::vector<std::unique_ptr<Job>> tasks;
  for (const char* index : {"0", "1", "3"}) {
    tasks.push_back(std::make_unique<Job>(phasor_command(joined(arguments, {"--index", index}))));
  }
  for (const auto& task : tasks) CHECK(task->wait().status == 0);
  CHECK(small.runs_in("out").size() == 3);
  CHECK_FALSE(fs::exists(small / "out" / points[2]["name"]));
  CHECK_THAT(read_file(small / "out/results.md", 1 << 20),
             ContainsSubstring("1 of 4 runs have not"));
  CHECK_THAT(phasor_mistake(joined(arguments, {"--index", "4"})),
             ContainsSubstring("expected 0 to 3"));
}

TEST_CASE("runs that diverge or fail are told apart, and the others go on", "[sweep]") {
  const SmallSweep small;
  const Arguments arguments = small.sweep("out", "sweep.grid.optimizer.lr = [1e30, 0.002, 0.001]");
  const ProcessResult result =
      Process(
          joined(with_faults({"PHASOR_FULL_DISK=lr=0.002/checkpoints"}), phasor_command(arguments)))
          .wait();
  CHECK(result.status == 1);
  CHECK_THAT(result.err,
             ContainsSubstring("No space left") && ContainsSubstring("tries them again: lr=0.002"));
  CHECK(small.results("out/lr=0.001")["status"] == "done");
  CHECK_THAT(phasor_output(arguments), ContainsSubstring("Diverged, and in no mean: lr=1e+30"));
  CHECK(small.results("out/lr=0.002")["status"] == "done");
  CHECK(small.launches("out/lr=1e+30") == 1);
  CHECK_THAT(phasor_output(
                 small.sweep("next", "model.init = 'out/{run}'\nsweep.grid.optimizer.lr = [1e30]")),
             ContainsSubstring("Diverged, and in no mean"));
}

TEST_CASE("a group with a bad disk retires, and its points go to the others", "[sweep][.slow]") {
  const SmallSweep small;
  const Arguments sweep = small.sweep("out", "sweep.grid.seed = [0, 1, 2, 3, 4, 5]");
  const Arguments full = with_faults({"PHASOR_FULL_DISK=" + (small / "out").string()});
  const ProcessResult result = Process(with_one_odd_rank(sweep, 2, 1, full)).wait();
  INFO(result.err);
  CHECK(result.status == 0);
  CHECK(result.err.find("the group of rank 1 on") != std::string::npos);
  for (int seed = 0; seed < 6; ++seed)
    CHECK(small.results(fmt::format("out/seed={}", seed))["status"] == "done");
}

TEST_CASE("a signal to one rank, a file or the deadline saves every group and starts no more",
          "[sweep][.slow]") {
  const SmallSweep small;
  const Arguments arguments =
      small.sweep("out", kGrid, {"--set", "train.steps=1e6", "--set", "checkpoint.every=5"});
  const Arguments first{"carope,seed=0", "rope,seed=0"};
  const auto reached = [&](const std::string& name) {
    return fs::exists(small / "out" / name / "results.json")
               ? small.results("out/" + name)["step"].get<int64_t>()
               : 0;
  };
  const auto check_stopped = [&](const ProcessResult& result, const std::string& reason) {
    INFO(result.err);
    REQUIRE(result.status == 75);
    CHECK_THAT(result.err, ContainsSubstring(reason));
    REQUIRE(small.runs_in("out") == first);
    for (const std::string& name : first)
      CHECK(fs::exists(small.checkpoint("out/" + name, reached(name))));
  };
  const auto interrupt = [&](const std::function<void(Job&)>& act) {
    const std::array goals{reached(first[0]) + 1, reached(first[1]) + 1};
    Job job(phasor_command(arguments, 2));
    for (size_t i = 0; i < 2; ++i) job.await_checkpoint(small / "out" / first[i], goals.at(i));
    act(job);
    return job.wait();
  };
  check_stopped(interrupt([](Job& job) { kill(job.rank(1), SIGTERM); }), "rank 1 got SIGTERM");
  check_stopped(interrupt([&](Job&) { small.write("out/STOP", ""); }), "STOP file");
  check_stopped(run_phasor(joined(arguments, {"--set", "train.max_minutes=0.02"}), 2),
                "train.max_minutes");
}

TEST_CASE("a chained sweep starts each point from the same point of the one before",
          "[sweep][.slow]") {
  const SmallSweep small;
  const Arguments second =
      small.sweep("second", std::string("model.init = 'first/{run}'\n") + kGrid,
                  {"--set", "sweep.grid.optimizer.lr=[0.001]"});
  CHECK_THAT(phasor_output(joined(second, {"--dry-run"})), ContainsSubstring("waiting"));
  CHECK_THAT(phasor_mistake(second), ContainsSubstring("does not exist"));
  phasor_output(small.sweep("first", kGrid));
  phasor_output(second);
  CHECK(small.losses("second/rope,lr=0.001,seed=1") ==
        small.train("by-hand", {"model.init=" + (small / "first/rope,seed=1").string(), "seed=1",
                                "encoding.name=rope", "optimizer.lr=0.001"}));

  phasor_output(small.sweep("first", kGrid, {"--set", "train.steps=21"}));
  CHECK_THAT(phasor_mistake(second), ContainsSubstring("model.init now gives other weights"));
  phasor_output(
      {"train", small / "second/rope,lr=0.001,seed=1/config.toml", "--out", small / "again"});
  CHECK(small.losses("again") == small.losses("by-hand"));
}

TEST_CASE("a sweep that only evaluates names each result, and overwrites none", "[sweep]") {
  const SmallSweep small;
  small.train("run", {"encoding.name=rope"});
  prepare_synthetic({.out = small / "other", .seed = 1, .documents = 3});
  const std::string toml = R"(encoding.name = "rope"
eval.lengths = [64]
[sweep]
evaluate = "run"
baseline = "plain"
variant = [{ name = "plain" }, { name = "ntk", encoding = { scaling = "ntk", factor = 2 } },
           { name = "other", data.path = "other" }]
)";
  CHECK_THAT(phasor_output(small.sweep("out", toml), 2), ContainsSubstring("there is no interval"));
  const Json alone = Json::parse(phasor_output(
      {"eval", small / "run", "--json", "--set", "eval.lengths=[64]", "--set",
       "encoding.scaling=ntk", "--set", "encoding.factor=2", "--set", "train.threads=1"}));
  CHECK(small.results("out/ntk")["eval"] == alone["eval"]);
  CHECK(small.results("out/plain")["eval"] != alone["eval"]);
  CHECK(small.results("out/plain")["eval"] != small.results("out/other")["eval"]);

  phasor_output(small.sweep("out", toml));
  CHECK(small.launches("out/ntk") == 1);
  CHECK_THAT(phasor_mistake(small.sweep("out", toml, {"--set", "eval.lengths=[128]"})),
             ContainsSubstring("eval.lengths: [64] -> [128]"));
  small.train("run", {"encoding.name=rope", "train.steps=21"});
  CHECK_THAT(phasor_mistake(small.sweep("out", toml)), ContainsSubstring("checkpoint: checksum"));
}

TEST_CASE("a variant's name stays text everywhere, and its run inside the folder", "[sweep]") {
  const SmallSweep small;
  const std::string printed = phasor_output(small.sweep("out", R"(train.steps = 1
[sweep]
baseline = "=1+1"
variant = [{ name = "</script><script>" }, { name = "=1+1" }, { name = "../x" }, { name = '\input{a}|_' },
           { name = "report.html" }, { name = "STOP" }]
)"));
  CHECK(small.runs_in("out").size() == 6);
  CHECK_FALSE(fs::exists(small / "x"));
  CHECK_THAT(printed, ContainsSubstring("\n../x ") && ContainsSubstring("Differences from =1+1"));
  const auto text = [&](const char* file) { return read_file(small / "out" / file, 1 << 22); };
  CHECK_THAT(text("report.html"),
             !ContainsSubstring("</script><script>") && ContainsSubstring("\\u003c/script>"));
  CHECK_THAT(text("results.csv"), ContainsSubstring(",'=1+1,") && !ContainsSubstring(",=1+1"));
  CHECK_THAT(text("summary.csv"), ContainsSubstring("\n'=1+1,") && !ContainsSubstring(",=1+1"));
  CHECK_THAT(text("results.md"),
             !ContainsSubstring("<script>") && ContainsSubstring(R"(\\input{a}\|\_)"));
  CHECK_THAT(text("results.tex"), ContainsSubstring(R"(\textbackslash{}input\{a\}\textbar{}\_)"));
}

}  // namespace phasor::test
