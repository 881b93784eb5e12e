#include "platform/distributed/context_group.h"

#include <utility>

#include "platform/core/error.h"

namespace phasor {

void ContextGroup::meet() {
  if (!told_) told_ = failure_of([&] { collective_->ranks().together([] {}); });
  if (told_) std::rethrow_exception(told_);
}

std::exception_ptr ContextGroup::finish(const std::exception_ptr& own) {
  if (told_) return std::exchange(told_, nullptr);
  return failure_of([&] {
    collective_->ranks().together([&] {
      if (own) std::rethrow_exception(own);
    });
  });
}

}  // namespace phasor
