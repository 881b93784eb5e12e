#pragma once

#include "launch/trainer/checkpoint_callback.h"
#include "launch/trainer/job_setup.h"

namespace phasor {

/// Evaluates a run when that is due, and tracks its best step. It comes before the checkpoint
/// callback, whose state holds the results. Every method is collective.
class EvaluationCallback final : public StepObserver {
 public:
  EvaluationCallback(const JobSetup& job, const Optimizer& optimizer,
                     CheckpointCallback& checkpoints, Communicator ranks)
      : job_(job), optimizer_(optimizer), checkpoints_(checkpoints), ranks_(std::move(ranks)) {}

  Verdict after_step(const StepReport& report) override;

  /// Makes up for an evaluation that the checkpoint at `progress` was saved without.
  Verdict catch_up(RunProgress progress);

 private:
  Verdict evaluate(RunProgress progress);
  /// Null after a pause, and goes on from there when called again.
  Json score(int64_t step, const std::function<bool()>& wants_pause) const;
  void track_best(int64_t step, const Json& result);

  const JobSetup& job_;
  const Optimizer& optimizer_;
  CheckpointCallback& checkpoints_;
  Communicator ranks_;
};

/// Keeps later scores from being compared with those of a run with this `state`.
void restart_best_search(Json& state);

}  // namespace phasor
