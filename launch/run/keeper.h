#pragma once

#include <functional>

#include "checkpoints/store.h"
#include "launch/monitor/monitor.h"
#include "launch/run/options.h"
#include "platform/train/loop.h"

namespace phasor {

/// Evaluates and saves a run when its config says so. All ranks have one, and the root writes.
class Keeper final : public StepObserver {
 public:
  struct Parts {
    CheckpointOptions checkpoint;
    int64_t eval_every = 0;
    /// Collective; its `loss` decides the best step. Empty if nothing is evaluated.
    std::function<Json()> evaluate;
    /// What every checkpoint holds: views of the live buffers, files, and the state so far.
    Checkpoint contents;
    CheckpointStore& store;
    Monitor* monitor = nullptr;  ///< The root's.
  };

  Keeper(Parts parts, Communicator ranks) : parts_(std::move(parts)), ranks_(std::move(ranks)) {}

  /// Stops the run if an update has left a weight that is not finite.
  Verdict after_step(const StepReport& report) override;

  /// Collective.
  void save(Progress progress, std::optional<double> score = std::nullopt);

  /// Holds `loss`, `eval` and `best` once there are any.
  const Json& state() const { return parts_.contents.state; }
  bool found_broken_weights() const { return broken_weights_; }

 private:
  std::optional<double> evaluate(int64_t step);
  bool weights_are_finite() const;

  Parts parts_;
  Communicator ranks_;
  bool broken_weights_ = false;
};

}  // namespace phasor
