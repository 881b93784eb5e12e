#pragma once

#include <string>

#include "platform/core/files.h"
#include "platform/core/stopwatch.h"
#include "platform/distributed/communicator.h"

namespace phasor {

inline constexpr const char* kStopFileReason = "the folder holds a STOP file";

/// What one rank can see of a request to save and stop: a signal, and on the root a file called
/// STOP in the folder, or the time being up.
class StopSigns {
 public:
  /// The time runs from here. `max_minutes` of 0 sets no limit.
  StopSigns(const fs::path& folder, double max_minutes, const Communicator& ranks);

  void set_max_minutes(double minutes) { max_minutes_ = minutes; }
  /// Such as "rank 3 got SIGUSR1"; empty without a request.
  std::string reason();
  /// Removes the file, so that the same command resumes.
  void acknowledge() const;

 private:
  fs::path stop_file_;
  double max_minutes_;
  int job_rank_;
  bool is_root_;
  Stopwatch since_start_;
  double next_look_ = 0;
};

/// Whether any rank of a run has seen a request to stop.
class Interruption {
 public:
  /// `outside` gives further reasons.
  Interruption(StopSigns signs, std::function<std::string()> outside, Communicator ranks)
      : signs_(std::move(signs)), outside_(std::move(outside)), ranks_(std::move(ranks)) {}

  /// The same on all ranks, and true for good once it has been. Collective.
  bool requested();
  /// Of the last `requested`.
  const std::string& reason() const { return reason_; }
  void acknowledge() const { signs_.acknowledge(); }

 private:
  StopSigns signs_;
  std::function<std::string()> outside_;
  Communicator ranks_;
  std::string reason_;
};

}  // namespace phasor
