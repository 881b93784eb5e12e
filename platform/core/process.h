#pragma once

#include <sys/types.h>

#include <cstdio>
#include <memory>
#include <string>
#include <vector>

namespace phasor {

struct ProcessResult {
  int status = 0;  ///< The exit status, or 128 plus the signal that ended it.
  std::string out;
  std::string err;
};

/// A child process in a process group of its own. Its arguments pass through no shell, and its
/// output is captured. A program that is not on PATH is a UserError.
class Process {
 public:
  explicit Process(std::vector<std::string> arguments);
  /// Kills a child that still runs.
  ~Process();

  pid_t id() const { return id_; }
  bool running();
  /// Signals the child's process group.
  void signal(int number) const;
  ProcessResult wait();

 private:
  using File = std::unique_ptr<std::FILE, int (*)(std::FILE*)>;
  bool reap(int options);

  File out_;
  File err_;
  pid_t id_ = 0;
  int status_ = -1;
};

}  // namespace phasor
