#pragma once

#include <vector>

#include "platform/distributed/collective.h"
#include "platform/train/batch.h"
#include "platform/train/loss.h"

namespace phasor {

/// The model and its loss, as the training loop sees them.
class Objective {
 public:
  virtual ~Objective() = default;
  virtual std::vector<LossTerm> loss_terms() const = 0;
  /// Called before the first step, for an objective whose passes use collectives.
  virtual void join(Collective& /*ranks*/) {}
  /// Runs the model on one micro-batch, and adds its sums to `loss`.
  virtual void forward(const Batch& batch, Loss& loss) = 0;
};

}  // namespace phasor
