#pragma once

#include <map>
#include <memory>

#include "platform/optim/parameter_groups.h"
#include "platform/optim/update/update.h"

namespace phasor {

/// How gradients change the weights, such as AdamW. `Optimizer` does all else: clipping, the
/// learning rate, the EMA's buffers and the all-gather of the new weights.
class UpdateRule {
 public:
  virtual ~UpdateRule() = default;

  /// The flat buffers that a checkpoint must hold, by name.
  virtual std::map<std::string, Parts> state() const = 0;

  /// Updates the `buckets` in order, zeroes their gradients, and calls `done` with the index of
  /// each. The rule fills in the slices' moments. Collective.
  virtual void step(std::vector<ops::UpdateSlices> buckets, const ops::UpdateStep& step,
                    const std::function<void(size_t)>& done) = 0;
};

/// Both arguments must outlive the rule.
using MakeUpdateRule = std::unique_ptr<UpdateRule> (*)(const ParameterStore&,
                                                       const ParameterBlocks&);

/// By the value of `optimizer.name`.
const std::map<std::string, MakeUpdateRule>& update_rules();

}  // namespace phasor
