#pragma once

#include <exception>

#include "platform/distributed/collective.h"

namespace phasor {

/// The ranks that compute the same samples, each on a part of the tokens. Their passes contain
/// collectives, which a rank that has failed cannot join. So their hosts meet before each one.
class ContextGroup {
 public:
  explicit ContextGroup(std::shared_ptr<Collective> collective)
      : collective_(std::move(collective)) {}

  int rank() const { return collective_->rank(); }
  int size() const { return collective_->size(); }
  Collective& collective() const { return *collective_; }

  /// Call before starting a collective. If a rank has failed instead, throws its error.
  void meet();
  /// Every rank calls this when its passes have ended, with its failure or null. Returns the
  /// group's failure, if any.
  std::exception_ptr finish(const std::exception_ptr& own);

 private:
  std::shared_ptr<Collective> collective_;
  std::exception_ptr told_;  // what `meet` has thrown
};

}  // namespace phasor
