#pragma once

#include <cstdint>
#include <mutex>
#include <optional>

#include "launch/monitor/event_format.h"
#include "platform/core/output_file.h"

namespace phasor {

/// A folder of TensorBoard events, with one file for each job that logged something.
class EventLog {
 public:
  /// Cuts earlier jobs' files off after `resumed_step`.
  EventLog(const fs::path& folder, int64_t resumed_step);

  void append(int64_t step, const Scalars& scalars);
  void sync();

 private:
  fs::path path_;
  int64_t first_step_;
  std::mutex opening_;  // another thread may sync
  std::optional<OutputFile> file_;
};

}  // namespace phasor
