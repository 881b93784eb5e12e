#pragma once

#include <string>

#include "platform/comm/communicator.h"
#include "platform/core/files.h"
#include "platform/core/stopwatch.h"

namespace phasor {

/// Whether a job has been asked to save and stop: by a signal to any rank, a file called STOP in
/// the run folder, or its time being up.
class Interruption {
 public:
  /// The time runs from here. `max_minutes` of 0 sets no limit.
  Interruption(const fs::path& run, double max_minutes, Communicator ranks);

  /// The same on all ranks, and true for good once it has been. Collective.
  bool requested();
  /// Of the last `requested`, such as "rank 3 got SIGUSR1".
  const std::string& reason() const { return reason_; }
  /// Removes the file, so that the same command resumes.
  void acknowledge() const;

 private:
  std::string own_reason();

  fs::path stop_file_;
  double max_seconds_;
  Communicator ranks_;
  Stopwatch since_start_;
  Stopwatch since_look_;
  std::string reason_;
};

}  // namespace phasor
