#include "platform/train/lockstep.h"

#include <future>

#include "platform/core/error.h"

namespace phasor {

void Lockstep::run_unguarded(PassDirection direction, const std::function<void()>& passes) const {
  gathers_ != nullptr ? gathers_->run(direction, passes) : passes();
}

std::exception_ptr Lockstep::attempt(PassDirection direction,
                                     const std::function<void()>& passes) const {
  std::exception_ptr failure;
  std::future<std::exception_ptr> shared;
  run_unguarded(direction, [&] {
    failure = failure_of(passes);
    // The group's other ranks may need this one's weights before they hear of it.
    if (failure && context_)
      shared = std::async(std::launch::async, [&] { return context_->finish(failure); });
  });
  if (!context_) return failure;
  return shared.valid() ? shared.get() : context_->finish(nullptr);
}

void Lockstep::forward(const std::function<void()>& passes) const {
  if (const std::exception_ptr failure = attempt(PassDirection::Forward, passes))
    std::rethrow_exception(failure);
}

}  // namespace phasor
