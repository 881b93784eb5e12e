#include "launch/trainer/monitor/event_log.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>

namespace phasor {
namespace {

// TensorBoard reads files in the order of their names. These hold a serial number in place of
// the usual time, since the clocks of two hosts need not agree.
constexpr std::string_view kPrefix = "events.out.tfevents.";
constexpr std::string_view kSuffix = ".phasor";
constexpr uint64_t kMaxFileBytes = uint64_t{16} << 30;

/// Returns the path for this job's file.
fs::path cut_earlier_files(const fs::path& folder, int64_t resumed_step) {
  create_folder(folder);
  int64_t last_serial = 0;
  for (const auto& entry : fs::directory_iterator(folder)) {
    const std::string name = entry.path().filename();
    if (!name.starts_with(kPrefix) || !name.ends_with(kSuffix) || fs::is_empty(entry)) continue;
    int64_t serial = 0;
    std::from_chars(name.data() + kPrefix.size(), name.data() + name.size(), serial);
    last_serial = std::max(last_serial, serial);
    const std::string content = read_file(entry.path(), kMaxFileBytes);
    const size_t kept = event_bytes_until(content, resumed_step);
    if (kept < content.size()) fs::resize_file(entry.path(), kept);
  }
  return folder / fmt::format("{}{:06}{}", kPrefix, last_serial + 1, kSuffix);
}

}  // namespace

EventLog::EventLog(const fs::path& folder, int64_t resumed_step)
    : file_(cut_earlier_files(folder, resumed_step)),
      header_(encode_event_header(resumed_step + 1)) {}

void EventLog::append(int64_t step, const Scalars& scalars) {
  file_.append(std::exchange(header_, {}) + encode_scalar_event(step, scalars));
}

}  // namespace phasor
