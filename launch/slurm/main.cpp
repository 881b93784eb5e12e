// phasor-shield PROGRAM [ARGUMENT...]: runs a program with SIGTERM blocked, which unlike an ignored
// signal the program's own handler cannot catch. Open MPI unblocks it again for the ranks.
#include <unistd.h>

#include <csignal>
#include <cstdio>

int main(int argc, char** argv) {
  if (argc < 2) {
    std::fputs("usage: phasor-shield PROGRAM [ARGUMENT...]\n", stderr);
    return 2;
  }
  sigset_t blocked;
  sigemptyset(&blocked);
  sigaddset(&blocked, SIGTERM);
  sigaddset(&blocked, SIGPIPE);  // A log that breaks is no reason to end the ranks either.
  sigprocmask(SIG_BLOCK, &blocked, nullptr);
  execvp(argv[1], argv + 1);
  std::perror(argv[1]);
  return 127;
}
