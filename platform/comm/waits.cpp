#include "platform/comm/waits.h"

namespace phasor {

Waits::Scope::Scope(Waits& waits) : waits_(waits) {
  const std::scoped_lock lock(waits_.mutex_);
  start_ = waits_.starts_.insert(Clock::now());
}

Waits::Scope::~Scope() {
  const std::scoped_lock lock(waits_.mutex_);
  waits_.starts_.erase(start_);
}

double Waits::longest_seconds() const {
  const std::scoped_lock lock(mutex_);
  return starts_.empty() ? 0
                         : std::chrono::duration<double>(Clock::now() - *starts_.begin()).count();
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
