#pragma once

#include <functional>

#include "checkpoints/saver.h"
#include "launch/monitor/monitor.h"
#include "launch/run/interruption.h"
#include "launch/run/options.h"
#include "launch/tasks/evaluation.h"
#include "platform/train/loop.h"
#include "platform/train/stability.h"

namespace phasor {

/// Evaluates, saves and stops a run when that is due. Every method is collective.
class Keeper final : public StepObserver {
 public:
  struct Duties {
    CheckpointOptions checkpoint;
    int64_t eval_every = 0;
    /// Takes the step, the checkpoint's state, and what to ask whether it should pause. Collective.
    /// It gives null after a pause, and goes on from there when called again. It is empty if
    /// nothing is evaluated.
    std::function<Json(int64_t, const Json&, const std::function<bool()>&)> evaluate;
    Merit merit;
    /// What every checkpoint holds: views of the live buffers, files, and the state so far.
    Checkpoint contents;
    Saver& saver;
    Interruption& interruption;
    const Stability& stability;
    Monitor* monitor = nullptr;  ///< The root's.
    /// Saves the last step before its evaluation too.
    bool ends_slowly = false;
    /// Called once a checkpoint holds the result of an evaluation that may have paused. Collective.
    std::function<void()> evaluation_saved;
  };

  Keeper(Duties duties, int64_t first_step, Communicator ranks)
      : duties_(std::move(duties)), ranks_(std::move(ranks)), saved_step_(first_step) {}

  Verdict after_step(const StepReport& report) override;

  /// Makes up for an evaluation that the checkpoint at `progress` was saved without.
  Verdict catch_up(RunProgress progress, bool is_last);
  static bool owes_evaluation(const Json& state) { return state.contains("eval_owed"); }

  /// Keeps later scores from being compared with those of a run with this `state`.
  static void restart_search(Json& state);

  /// Returns when the checkpoint is whole.
  void save(RunProgress progress) { save(progress, /*wait=*/true); }
  /// After a failure that has left the state whole: saves it, unless that has been done. A failure
  /// to do so only warns, so that the first one is what the job reports.
  void rescue(RunProgress progress);

  /// Holds `loss`, `eval`, `eval_step` and `best` once there are any.
  const Json& state() const { return duties_.contents.state; }

 private:
  Verdict evaluate(RunProgress progress);
  void note_evaluation(int64_t step, const Json& whole);
  bool weights_are_finite() const;
  bool is_overdue(const Stopwatch& clock) const;
  bool is_due(int64_t step) const;
  void save(RunProgress progress, bool wait);

  Duties duties_;
  Communicator ranks_;
  Stopwatch since_save_;
  int64_t saved_step_;
  bool has_finished_ = false;
};

}  // namespace phasor
