#pragma once

#include <cstdint>
#include <functional>
#include <optional>

#include "launch/trainer/monitor/log_file.h"
#include "platform/core/json.h"

namespace phasor {

inline constexpr const char* kMetricsFile = "metrics.jsonl";

/// A missing file has no lines.
void for_each_line(const fs::path& path, const std::function<void(const std::string&)>& visit);

/// Calls `visit` with each whole line of a metrics file, parsed and as it stands. A line that is
/// torn, or has no step, is passed over.
void read_metrics(const fs::path& path,
                  const std::function<void(const Json& line, const std::string& text)>& visit);

/// A file with one JSON object a line, each starting with its step.
class MetricsLog {
 public:
  /// Atomically drops torn lines and those after `resumed_step`.
  MetricsLog(const fs::path& path, int64_t resumed_step);

  /// `fields` is an object with at least one key.
  void append(int64_t step, const Json& fields);
  void sync() { file_.sync(); }
  std::optional<int64_t> last_evaluated_step() const { return last_evaluated_step_; }

 private:
  std::optional<int64_t> last_evaluated_step_;
  LogFile file_;
};

}  // namespace phasor
