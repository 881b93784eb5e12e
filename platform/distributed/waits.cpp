#include "platform/distributed/waits.h"

namespace phasor {

Waits::Scope::Scope(Waits& waits, For what) : waits_(waits), what_(what) {
  const std::scoped_lock lock(waits_.mutex_);
  start_ = waits_.starts_[what_].insert(Clock::now());
}

Waits::Scope::~Scope() {
  const std::scoped_lock lock(waits_.mutex_);
  waits_.starts_[what_].erase(start_);
}

double Waits::longest_seconds(For what) const {
  const std::scoped_lock lock(mutex_);
  const auto starts = starts_.find(what);
  if (starts == starts_.end() || starts->second.empty()) return 0;
  return std::chrono::duration<double>(Clock::now() - *starts->second.begin()).count();
}

void Waits::report_failure(const std::string& message) {
  const std::scoped_lock lock(mutex_);
  failure_ = message;
}

std::string Waits::failure() const {
  const std::scoped_lock lock(mutex_);
  return failure_;
}

}  // namespace phasor
