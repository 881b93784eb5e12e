#include <catch2/catch_test_macros.hpp>
#include <csignal>

#include "tests/e2e/small_sweep.h"

namespace phasor::test {
namespace {

/// A folder to submit from, with stand-ins for Slurm's programs. Its runs never end by themselves.
class SmallCluster : public SmallSweep {
 public:
  SmallCluster() {
    stand_in("run", R"(exec mpirun -n 2 --oversubscribe "${@:3}")");
    stand_in("bin/scontrol", R"(echo "$@" >>requeued)");
    stand_in("bin/srun", R"(exec phasor "${@:4}" --set train.max_minutes=0.001)");
    fs::create_directory_symlink(source_folder() / "launch", path() / "launch");
  }

  /// The job script, with the arguments of a phasor command.
  Arguments submit(const std::string& script, Arguments command,
                   const Arguments& variables = {}) const {
    const fs::path programs = fs::path(phasor_command({}).front()).parent_path();
    const Arguments environment{"env",
                                "-C",
                                path(),
                                "SLURM_JOB_ID=7",
                                "OMPI_MCA_pml=ob1",
                                "OMPI_MCA_btl=self,sm",
                                fmt::format("PATH={}:{}:{}", (path() / "bin").string(),
                                            programs.string(), std::getenv("PATH"))};
    command.front() = source_folder() / "launch/slurm" / script;
    for (const char* setting : {"train.steps=1e6", "checkpoint.every=5"})
      command = joined(command, {"--set", setting});
    return joined(joined(environment, variables), joined({"bash"}, command));
  }

  std::string requeued() const { return read_file(path() / "requeued", 100); }

 private:
  void stand_in(const std::string& name, const std::string& script) const {
    fs::permissions(write(name, "#!/usr/bin/env bash\n" + script), fs::perms::owner_all);
  }
};

}  // namespace

TEST_CASE("the Slurm examples hand on SIGUSR1, and requeue unless told to stop", "[slurm]") {
  const SmallCluster small;
  const Arguments train = small.arguments("out");
  Job job(small.submit("mpirun.sbatch", train));
  job.await_checkpoint(small / "out", 5);
  kill(job.id(), SIGUSR1);
  CHECK(job.wait().status == 75);
  CHECK(Process(small.submit("srun.sbatch", train)).wait().status == 75);
  Job stopped(small.submit("mpirun.sbatch", train));
  stopped.await_checkpoint(small / "out", small.results("out")["step"].get<int64_t>() + 1);
  small.write("out/STOP", "");
  CHECK(stopped.wait().status == 75);
  CHECK(small.requeued() == "requeue 7\nrequeue 7\n");
}

TEST_CASE("a task of a job array runs its point, and requeues only itself unless cancelled",
          "[slurm][.slow]") {
  const SmallCluster small;
  const Arguments command =
      small.submit("array.sbatch", small.sweep("out", "sweep.grid.seed = [0, 1, 2]"),
                   {"SLURM_ARRAY_JOB_ID=5", "SLURM_ARRAY_TASK_ID=1"});
  int64_t reached = 0;
  for (const int signal : {SIGUSR1, SIGTERM}) {
    Job job(command);
    job.await_checkpoint(small / "out/seed=1", reached + 1);
    kill(job.id(), signal);
    CHECK(job.wait().status == 75);
    reached = small.results("out/seed=1")["step"];
    CHECK(fs::exists(small.checkpoint("out/seed=1", reached)));
  }
  CHECK(small.runs_in("out") == Arguments{"seed=1"});
  CHECK(small.requeued() == "requeue 5_1\n");
}

}  // namespace phasor::test
