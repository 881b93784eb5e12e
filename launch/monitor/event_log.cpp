#include "launch/monitor/event_log.h"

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

}  // namespace

EventLog::EventLog(const fs::path& folder, int64_t resumed_step) : first_step_(resumed_step + 1) {
  create_folder(folder);
  int64_t last_serial = 0;
  for (const auto& entry : fs::directory_iterator(folder)) {
    const std::string name = entry.path().filename();
    if (!name.starts_with(kPrefix) || !name.ends_with(kSuffix)) continue;
    int64_t serial = 0;
    std::from_chars(name.data() + kPrefix.size(), name.data() + name.size(), serial);
    last_serial = std::max(last_serial, serial);
    const std::string content = read_file(entry.path(), kMaxFileBytes);
    const size_t kept = event_bytes_until(content, resumed_step);
    if (kept < content.size()) fs::resize_file(entry.path(), kept);
  }
  path_ = folder / fmt::format("{}{:06}{}", kPrefix, last_serial + 1, kSuffix);
}

void EventLog::append(int64_t step, const Scalars& scalars) {
  if (!file_) {
    const std::scoped_lock lock(opening_);
    file_.emplace(path_, OutputFile::Mode::Replace);
    file_->write(encode_event_header(first_step_));
  }
  file_->write(encode_scalar_event(step, scalars));
}

void EventLog::sync() {
  std::unique_lock lock(opening_);
  if (!file_) return;
  lock.unlock();
  file_->sync();
}

}  // namespace phasor
