#include "datasets/io/progress.h"

#include <algorithm>

#include "platform/core/log.h"
#include "platform/core/text.h"

namespace phasor {

Progress::Progress(std::string label, int64_t total, int ranks)
    : label_(std::move(label)), total_(total), interval_(log::is_terminal() ? 0.2 : 5.0) {
  if (ranks > 1) label_ += fmt::format(" (the first of {} ranks)", ranks);
}

Progress::~Progress() { log::end_progress(); }

void Progress::add(int64_t done, int64_t tokens) {
  const std::scoped_lock lock(mutex_);
  done_ += done;
  tokens_ += tokens;
  if (since_shown_.seconds() < interval_) return;
  since_shown_.restart();
  log::progress(line());
}

void Progress::skip(int64_t done) {
  const std::scoped_lock lock(mutex_);
  skipped_ += done;
}

void Progress::show() {
  const std::scoped_lock lock(mutex_);
  log::progress(line());
}

std::string Progress::line() const {
  const int64_t left = std::max<int64_t>(0, total_ - skipped_ - done_);
  const double seconds = since_start_.seconds();
  std::string text =
      fmt::format("{}: {}%", label_, left == 0 ? 100 : 100 * (total_ - left) / total_);
  if (tokens_ > 0) {
    const auto tokens = static_cast<double>(tokens_);
    text += fmt::format(", {} tokens, {} tokens/s", format_count(tokens),
                        format_count(tokens / seconds));
  }
  if (left > 0 && done_ > 0) {
    const double ratio = static_cast<double>(left) / static_cast<double>(done_);
    text += fmt::format(", {} left", format_duration(seconds * ratio));
  }
  return text;
}

}  // namespace phasor
