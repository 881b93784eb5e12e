#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include "checkpoints/store.h"
#include "platform/core/stopwatch.h"
#include "platform/core/text.h"
#include "tests/e2e/small_sweep.h"

namespace phasor::test {
namespace {

using Catch::Matchers::ContainsSubstring;

constexpr int64_t kSteps = 200;
constexpr const char* kTwoSeeds = "sweep.grid.seed = [0, 1]";

/// A real Slurm with two nodes, and an exact run that saves only when it is asked to. Its steps
/// take about three seconds until `hurry`. Jobs are submitted from this folder.
class SlurmCluster : public SmallSweep {
 public:
  SlurmCluster() {
#ifdef __SANITIZE_ADDRESS__
    SKIP("the job scripts run the program of build/");
#endif
    fs::rename(path() / "small.toml", path() / "base.toml");
    write("small.toml", fmt::format(R"(extends = "base.toml"
train = {{ steps = {}, exact = true, micro_batch = 2, workers = 0 }}
checkpoint.every = 0
eval.every = 0
)",
                                    kSteps));
    write("switches/PHASOR_SLOW_READS", "");
    const ProcessResult started = control("start");
    if (started.status == 77) SKIP(started.err);
    INFO(started.err);
    REQUIRE(started.status == 0);
  }
  SlurmCluster(const SlurmCluster&) = delete;
  SlurmCluster& operator=(const SlurmCluster&) = delete;
  ~SlurmCluster() { control("stop"); }

  ProcessResult control(const std::string& command, const Arguments& more = {}) const {
    return Process(joined({"bash", source_folder() / "scripts/local-slurm.sh", command,
                           path() / "slurm"},
                          more))
        .wait();
  }

  std::string slurm(const Arguments& command) const {
    const ProcessResult result = control("exec", joined({"env", "-C", path()}, command));
    INFO(result.err);
    REQUIRE(result.status == 0);
    return std::string(trim(result.out));
  }

  /// Takes the arguments of a phasor command, and returns the job's id.
  std::string submit(const fs::path& script, Arguments command, const Arguments& options = {},
                     const Arguments& variables = {}) const {
    if (command.front() == "train" || script == "array.sbatch") command.erase(command.begin());
    const Arguments faults = with_faults(
        joined({"PHASOR_SLOW_READS=train-0", "PHASOR_SLOW_MS=300", "PHASOR_FAILING_READS=train-0",
                "PHASOR_FAULT_SWITCHES=" + (path() / "switches").string()},
               variables));
    const Arguments sbatch{"sbatch", "--parsable", "--ntasks-per-node=1", "--gpus-per-node=0",
                           "--output=job.log"};
    return slurm(joined(joined(joined(faults, sbatch), options),
                        joined({source_folder() / "launch/slurm" / script}, command)));
  }

  std::string field(const std::string& job, const std::string& name) const {
    return slurm({"squeue", "--noheader", "--states=all", "--job=" + job, "--Format=" + name});
  }
  int restarts(const std::string& job) const { return std::stoi(field(job, "RestartCnt")); }
  std::string log() const {
    return fs::exists(path() / "job.log") ? read_file(path() / "job.log", 1 << 24) : "";
  }
  void hurry() const { fs::remove(path() / "switches/PHASOR_SLOW_READS"); }

  /// Waits until the job's present launch has logged a step of `run`, and returns that.
  int64_t await_step(const std::string& job, const std::string& run) const {
    const fs::path metrics = path() / run / "metrics.jsonl";
    wait_until("the job trains", [&] {
      return fs::exists(metrics) && !fs::exists(path() / run / "results.json") &&
             launches(run) > launches_seen_[run];
    });
    launches_seen_[run] = launches(run);
    const int64_t first = read_json(path() / run / "run.json")["plan"]["start_step"];
    wait_until("a step is logged", [&] { return std::ssize(losses(run)) > first; });
    REQUIRE(field(job, "State") == "RUNNING");
    return std::ssize(losses(run));
  }

  /// Does something to a job that is training, and waits until it has been requeued.
  void disturb(const std::string& job, const std::string& run, const std::string& how) const {
    CAPTURE(how);
    const int64_t reached = await_step(job, run);
    const int before = restarts(job);
    if (how == "time limit") slurm({"scontrol", "update", "JobId=" + job, "TimeLimit=5"});
    if (how == "preemption")
      slurm({"sbatch", "--partition=high", "--nodes=2", "--exclusive", "--wrap=true"});
    if (how == "dead node") control("kill-node", {"n2"});
    wait_until("the job is requeued", [&] { return restarts(job) > before; });
    if (how == "dead node") {
      control("start-node", {"n2"});
      return;
    }
    slurm({"scontrol", "update", "JobId=" + job, "TimeLimit=240"});
    CHECK(saved_step(run) >= reached);
  }

  int64_t saved_step(const std::string& run) const {
    const auto saved = CheckpointStore(path() / run / "checkpoints", {}).list();
    return saved.empty() ? 0 : saved.rbegin()->first;
  }

  std::string final_state(const std::string& job) const {
    std::string state;
    wait_until("the job ends", [&] {
      state = field(job, "State");
      return state != "RUNNING" && state != "PENDING" && state != "COMPLETING";
    });
    return state;
  }

  void check_like_undisturbed(const std::string& run, int seed = 0) const {
    const std::string calm = fmt::format("calm-{}", seed);
    CHECK(losses(run) == train(calm, {fmt::format("seed={}", seed)}));
    CHECK(state_checksums(run, kSteps) == state_checksums(calm, kSteps));
  }

  void wait_until(const std::string& what, const std::function<bool()>& condition) const {
    await(what + "; its log:", [&, told = false, clock = Stopwatch()]() mutable {
      if (clock.seconds() > 115 && !std::exchange(told, true)) UNSCOPED_INFO(log());
      return condition();
    });
  }

 private:
  mutable std::map<std::string, size_t> launches_seen_;
};

}  // namespace

TEST_CASE("a run that Slurm preempts on two nodes saves, is requeued and finishes",
          "[slurm][.slow]") {
  const SlurmCluster cluster;
  const std::string job = cluster.submit("mpirun.sbatch", cluster.arguments("run"));
  cluster.disturb(job, "run", "preemption");
  cluster.hurry();
  CHECK(cluster.final_state(job) == "COMPLETED");
  CHECK(read_json(cluster / "run/run.json")["plan"]["ranks"] == 2);
  CHECK_FALSE(fs::exists(cluster / "run/.launches"));
  cluster.check_like_undisturbed("run");
}

TEST_CASE("a mistake is not requeued, mpirun runs under salloc, and Python under srun",
          "[slurm][.slow]") {
  const SlurmCluster cluster;
  const std::string job =
      cluster.submit("srun.sbatch", cluster.arguments("run", {"model.heads=5"}));
  CHECK(cluster.final_state(job) == "FAILED");
  CHECK(cluster.restarts(job) == 0);
  CHECK_THAT(cluster.log(), ContainsSubstring("does not divide"));
  cluster.slurm(
      joined({"salloc", "--nodes=2", "--ntasks-per-node=2", "mpirun", "--bind-to", "none"},
             phasor_command(cluster.arguments("run", {"train.steps=2"}))));
  CHECK(read_json(cluster / "run/run.json")["plan"]["ranks"] == 4);

  const Arguments in_python{"--plugin", source_folder() / "examples/python/my_fox.py",
                            "encoding.name=my_fox", "train.steps=2"};
  cluster.slurm(joined({"srun", "--mpi=pmix", "--nodes=2"},
                       phasor_command(cluster.arguments("python", in_python))));
  CHECK(read_json(cluster / "python/run.json")["plan"]["ranks"] == 2);
  CHECK(cluster.results("python")["status"] == "done");
}

TEST_CASE("a run or a sweep that is submitted once outlives time limits, preemptions and a node",
          "[slurm][.slurm-long]") {
  const std::string script = GENERATE("mpirun.sbatch", "srun.sbatch");
  const bool is_sweep = GENERATE(false, true);
  CAPTURE(script, is_sweep);
  const SlurmCluster cluster;
  const std::string job =
      cluster.submit(script, is_sweep ? cluster.sweep("out", kTwoSeeds) : cluster.arguments("out"));
  const std::string run = is_sweep ? "out/seed=0" : "out";
  for (const char* how : {"time limit", "preemption", "dead node", "preemption", "time limit"})
    cluster.disturb(job, run, how);
  cluster.hurry();
  CHECK(cluster.final_state(job) == "COMPLETED");
  cluster.check_like_undisturbed(run);
  if (is_sweep) cluster.check_like_undisturbed("out/seed=1", 1);
}

TEST_CASE("scancel and a STOP file save a run and do not requeue it", "[slurm][.slurm-long]") {
  const std::string script = GENERATE("mpirun.sbatch", "srun.sbatch");
  CAPTURE(script);
  const SlurmCluster cluster;
  for (const bool cancels : {true, false}) {
    const std::string job = cluster.submit(script, cluster.arguments("run"));
    const int64_t reached = cluster.await_step(job, "run");
    cancels ? cluster.slurm({"scancel", job}) : cluster.write("run/STOP", "").string();
    CHECK(cluster.final_state(job) == (cancels ? "CANCELLED" : "FAILED"));
    CHECK(cluster.restarts(job) == 0);
    INFO(cluster.log());
    CHECK(cluster.saved_step("run") >= reached);
  }
}

TEST_CASE("each task of a job array runs its point, and is requeued alone",
          "[slurm][.slurm-long]") {
  const SlurmCluster cluster;
  const std::string array =
      cluster.submit("array.sbatch", cluster.sweep("out", kTwoSeeds), {"--array=0-1"});
  cluster.disturb(array + "_1", "out/seed=1", "time limit");
  CHECK(cluster.restarts(array + "_0") == 0);
  cluster.disturb(array + "_0", "out/seed=0", "preemption");
  cluster.hurry();
  for (const int seed : {0, 1}) {
    CHECK(cluster.final_state(fmt::format("{}_{}", array, seed)) == "COMPLETED");
    cluster.check_like_undisturbed(fmt::format("out/seed={}", seed), seed);
  }
}

TEST_CASE("a task that needs a running trial waits in the queue, and not on its node",
          "[slurm][.slurm-long]") {
  const SlurmCluster cluster;
  const Arguments sweep = cluster.sweep(
      "out", "[sweep]\ntune = ['optimizer.lr']\ngrid = { optimizer.lr = [3e-3], seed = [0, 1] }");
  const std::string trial = cluster.submit("array.sbatch", sweep, {"--array=0"}) + "_0";
  cluster.await_step(trial, "out/lr=0.003,seed=0");
  const std::string other =
      cluster.submit("array.sbatch", sweep, {"--array=1"}, {"PHASOR_MAX_FRUITLESS=1"}) + "_1";
  cluster.wait_until("the task is requeued", [&] { return cluster.restarts(other) > 0; });
  cluster.hurry();
  CHECK(cluster.final_state(trial) == "COMPLETED");
  CHECK(cluster.final_state(other) == "COMPLETED");
  cluster.check_like_undisturbed("out/lr=0.003,seed=1", 1);
}

TEST_CASE("a read error is requeued, until three launches in a row have saved nothing",
          "[slurm][.slurm-long]") {
  const SlurmCluster cluster;
  const std::string job = cluster.submit("mpirun.sbatch", cluster.arguments("run"));
  const int64_t reached = cluster.await_step(job, "run");
  cluster.write("switches/PHASOR_FAILING_READS", "");
  cluster.wait_until("it has failed twice", [&] { return cluster.restarts(job) >= 2; });
  CHECK(cluster.final_state(job) == "FAILED");
  CHECK(cluster.restarts(job) == 3);
  CHECK(cluster.saved_step("run") >= reached);
  CHECK_THAT(cluster.log(), ContainsSubstring("3 launches in a row have saved nothing"));
}

TEST_CASE("a job that gets no warning of its time limit still saves and is requeued",
          "[slurm][.slurm-long]") {
  const std::string script = GENERATE("mpirun.sbatch", "srun.sbatch");
  const SlurmCluster cluster;
  const std::string job =
      cluster.submit(script, cluster.arguments("run"), {"--time=1", "--signal=CONT@1"});
  const int64_t reached = cluster.await_step(job, "run");
  cluster.wait_until("it is requeued", [&] { return cluster.field(job, "State") == "PENDING"; });
  CHECK(cluster.saved_step("run") > reached);
  cluster.hurry();
  CHECK(cluster.final_state(job) == "COMPLETED");
  cluster.check_like_undisturbed("run");
}

TEST_CASE("the job scripts work from an installation, also when copied elsewhere",
          "[slurm][.slurm-long]") {
  const SlurmCluster cluster;
  const fs::path build = fs::path(phasor_command({}).front()).parent_path().parent_path();
  const fs::path prefix = cluster / "installed here";
  REQUIRE(Process({"cmake", "--install", build, "--prefix", prefix}).wait().status == 0);
  const fs::path scripts = prefix / "share/phasor/slurm";
  const Arguments bare{"PATH=/usr/bin:/bin"};
  const std::string first =
      cluster.submit(scripts / "mpirun.sbatch", cluster.arguments("a"), {}, bare);
  cluster.disturb(first, "a", "preemption");
  cluster.hurry();
  CHECK(cluster.final_state(first) == "COMPLETED");
  fs::copy(scripts / "srun.sbatch", cluster / "mine.sbatch");
  CHECK(cluster.final_state(cluster.submit(
            cluster / "mine.sbatch", cluster.arguments("b"), {},
            {fmt::format("PATH={}/bin:/usr/bin:/bin", prefix.string())})) == "COMPLETED");
  CHECK(cluster.losses("a") == cluster.losses("b"));
  const std::string acceptance =
      cluster.submit(scripts / "acceptance.sbatch", {"--device", "cpu"}, {}, bare);
  const std::string state = cluster.final_state(acceptance);
  INFO(cluster.log());
  CHECK(state == "COMPLETED");
}

}  // namespace phasor::test
