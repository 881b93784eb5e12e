#include "tests/e2e/job.h"

#include <catch2/catch_test_macros.hpp>
#include <csignal>
#include <fstream>
#include <thread>

#include "checkpoints/store.h"
#include "platform/core/stopwatch.h"

namespace phasor::test {
namespace {

std::vector<pid_t> children_of(pid_t parent) {
  std::vector<pid_t> children;
  for (const auto& entry : fs::directory_iterator("/proc")) {
    std::string line;
    std::getline(std::ifstream(entry.path() / "stat"), line);
    char state = 0;
    pid_t found = 0;
    std::istringstream(line.substr(line.rfind(')') + 1)) >> state >> found;
    if (found == parent) children.push_back(std::stoi(line));
  }
  return children;
}

}  // namespace

void Job::await_checkpoint(const fs::path& run, int64_t step) {
  const CheckpointStore store(run / "checkpoints", {});
  const auto reached = [&] {
    const auto saved = store.list();
    return !saved.empty() && saved.rbegin()->first >= step;
  };
  while (running() && !reached()) std::this_thread::sleep_for(std::chrono::milliseconds(2));
  if (!running()) FAIL("the job ended: " << wait().err);
}

pid_t Job::rank(int number) const {
  for (const pid_t child : children_of(id())) {
    std::ifstream variables(fmt::format("/proc/{}/environ", child));
    for (std::string variable; std::getline(variables, variable, '\0');) {
      if (variable == fmt::format("OMPI_COMM_WORLD_RANK={}", number)) return child;
    }
  }
  throw std::runtime_error("the job has no such rank");
}

void Job::kill_all() {
  if (!running()) return;
  // The ranks of a killed mpirun would train on for a second.
  for (const pid_t child : children_of(id())) kill(child, SIGKILL);
  signal(SIGKILL);
}

void await(const std::string& what, const std::function<bool()>& condition) {
  for (const Stopwatch clock; !condition();) {
    if (clock.seconds() > 120) FAIL("waited in vain until " << what);
    std::this_thread::sleep_for(std::chrono::duration<double>(std::min(0.3, clock.seconds() / 4)));
  }
}

Arguments joined(Arguments first, const Arguments& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Arguments with_one_odd_rank(const Arguments& arguments, int ranks, int odd,
                            const Arguments& words) {
  Arguments command = phasor_command({}, ranks);
  command.back() = "sh";
  const std::string script =
      fmt::format(R"([ "$OMPI_COMM_WORLD_RANK" = {} ] || shift {}; exec "$@")", odd, words.size());
  return joined(joined(joined(command, {"-c", script, "sh"}), words), phasor_command(arguments));
}

Arguments with_faults(const Arguments& variables) {
  const fs::path library =
      fs::path(phasor_command({}).front()).parent_path() / "libphasor_faults.so";
  return joined({"env", "LD_PRELOAD=" + library.string()}, variables);
}

}  // namespace phasor::test
