#include "platform/distributed/abandon.h"

#include <unistd.h>

#include <csignal>
#include <fstream>
#include <set>
#include <utility>

#include "platform/core/log.h"

namespace phasor {
namespace {

constexpr int kGraceTenths = 30;

/// The nearest of this process's ancestors that is part of Open MPI; 0 if there is none.
pid_t open_mpi_launcher() {
  const std::set<std::string> names{"(prterun)", "(prted)", "(mpirun)", "(mpiexec)", "(orted)"};
  for (pid_t process = getppid(); process > 1;) {
    std::string name;
    char state = 0;
    pid_t own = 0;
    std::ifstream(fmt::format("/proc/{}/stat", std::exchange(process, 0))) >> own >> name >>
        state >> process;
    if (names.contains(name)) return own;
  }
  return 0;
}

/// Runs in a forked child, so it makes system calls only.
[[noreturn]] void kill_if_it_stays(pid_t launcher) {
  setsid();
  // The launcher waits until the rank's output and sockets are closed.
  for (int descriptor = 0; descriptor < 4096; ++descriptor) close(descriptor);
  for (int tenth = 0;
       kill(launcher, tenth < kGraceTenths ? 0 : SIGKILL) == 0 && tenth < kGraceTenths; ++tenth) {
    usleep(100'000);
  }
  _exit(0);
}

}  // namespace

void abandon_job(std::string_view message) {
  log::write(log::Level::Error, message);
  if (const pid_t launcher = open_mpi_launcher(); launcher != 0 && fork() == 0)
    kill_if_it_stays(launcher);
  _exit(1);
}

}  // namespace phasor
