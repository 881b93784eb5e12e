#pragma once

#include "tests/e2e/small_run.h"

namespace phasor::test {

/// A job that runs in the background, and is killed with its ranks when this goes.
class Job : public Process {
 public:
  using Process::Process;
  ~Job() { kill_all(); }

  /// Requires the job to go on until `run` has a checkpoint of `step` or later.
  void await_checkpoint(const fs::path& run, int64_t step);
  /// The process of a rank under mpirun.
  pid_t rank(int number) const;
  void kill_all();
};

/// The program under mpirun, with `words` run before it on one rank: `env NAME=value`, say.
Arguments with_one_odd_rank(const Arguments& arguments, int ranks, int odd, const Arguments& words);

/// `env` with what preloads tests/faults, for these of its variables.
Arguments with_faults(const Arguments& variables);

/// Returns once `condition` holds, and fails the test with `what` after two minutes.
void await(const std::string& what, const std::function<bool()>& condition);

Arguments joined(Arguments first, const Arguments& second);

}  // namespace phasor::test
