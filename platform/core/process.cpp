#include "platform/core/process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <system_error>

#include "platform/core/error.h"

namespace phasor {
namespace {

std::string contents(std::FILE* file) {
  std::string text;
  std::array<char, 4096> block{};
  ssize_t got = 0;
  while ((got = pread(fileno(file), block.data(), block.size(), static_cast<off_t>(text.size()))) >
         0) {
    text.append(block.data(), static_cast<size_t>(got));
  }
  return text;
}

}  // namespace

Process::Process(std::vector<std::string> arguments)
    : out_(std::tmpfile(), std::fclose), err_(std::tmpfile(), std::fclose) {
  if (!out_ || !err_) throw std::system_error(errno, std::generic_category(), "temporary file");
  std::vector<char*> argv;
  argv.reserve(arguments.size() + 1);
  for (std::string& argument : arguments) argv.push_back(argument.data());
  argv.push_back(nullptr);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_adddup2(&actions, fileno(out_.get()), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, fileno(err_.get()), STDERR_FILENO);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
  const int error = posix_spawnp(&id_, argv[0], &actions, &attributes, argv.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) fail("cannot run {}: {}", arguments[0], std::generic_category().message(error));
}

Process::~Process() {
  if (!running()) return;
  signal(SIGKILL);
  reap(0);
}

bool Process::reap(int options) {
  int status = 0;
  while (status_ < 0) {
    const pid_t result = waitpid(id_, &status, options);
    if (result == 0) return false;
    if (result > 0) status_ = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
    if (result < 0 && errno != EINTR) status_ = 1;
  }
  return true;
}

bool Process::running() { return !reap(WNOHANG); }

void Process::signal(int number) const { kill(-id_, number); }

ProcessResult Process::wait() {
  reap(0);
  return {status_, contents(out_.get()), contents(err_.get())};
}

}  // namespace phasor
