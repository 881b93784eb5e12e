#pragma once

#include <vector>

#include "platform/distributed/collective.h"
#include "platform/train/batch.h"
#include "platform/train/loss.h"

namespace phasor {

/// What the training loop knows of a model and its objective.
class Objective {
 public:
  virtual ~Objective() = default;
  virtual std::vector<LossTerm> loss_terms() const = 0;
  /// Before the first step, for a task whose passes exchange something between the ranks.
  virtual void join(Collective& /*ranks*/) {}
  /// Runs the model on one micro-batch, and adds its sums to `loss`.
  virtual void forward(const Batch& batch, Loss& loss) = 0;
};

}  // namespace phasor
