#include <fcntl.h>
#include <unistd.h>

#include "launch/cli/command.h"
#include "platform/core/error.h"
#include "platform/core/log.h"
#include "platform/core/signals.h"
#include "platform/distributed/mpi_session.h"

namespace phasor {
namespace {

/// A file that took the number of a closed stream would get that stream's output.
void occupy_closed_streams() {
  int descriptor = 0;
  while (descriptor >= 0 && descriptor <= STDERR_FILENO) descriptor = open("/dev/null", O_RDONLY);
  close(descriptor);
}

int run_job(int argc, char** argv) {
  // On many hosts MPI takes long to start, and a request to stop must not kill the job meanwhile.
  catch_stop_signals({SIGUSR1});
  const MpiSession mpi;
  const auto failed = [&](std::string_view message, int status) {
    mpi.report_failure(message, status);
    return status;
  };
  try {
    return run_command_line(argc, argv, mpi.world());
  } catch (const UserError& error) {
    return failed(error.what(), kExitMistake);
  } catch (const std::exception& error) {
    return failed(message_of(error), kExitFailure);
  }
}

}  // namespace
}  // namespace phasor

int main(int argc, char** argv) {
  phasor::occupy_closed_streams();
  int status = phasor::kExitMistake;
  try {
    status = phasor::run_job(argc, argv);
  } catch (const std::exception& error) {
    phasor::log::write(phasor::log::Level::Error, error.what());
  }
  if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) {
    phasor::log::write(phasor::log::Level::Error, "cannot write the results to stdout");
    status = std::max(status, phasor::kExitFailure);
  }
  // Nothing is left to write, and the libraries' destructors are slow.
  std::_Exit(status);
}
