#pragma once

#include <cstdint>

#include "launch/trainer/monitor/event_format.h"
#include "launch/trainer/monitor/log_file.h"

namespace phasor {

/// A folder of TensorBoard events, with one file for each job.
class EventLog {
 public:
  /// Cuts earlier jobs' files off after `resumed_step`.
  EventLog(const fs::path& folder, int64_t resumed_step);

  void append(int64_t step, const Scalars& scalars);
  void sync() { file_.sync(); }

 private:
  LogFile file_;
  /// Goes before the first event. A job without any leaves an empty file, which the next takes.
  std::string header_;
};

}  // namespace phasor
