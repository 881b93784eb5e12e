#pragma once

#include <vector>

#include "platform/distributed/communicator.h"
#include "platform/optim/optimizer.h"
#include "platform/optim/schedule.h"
#include "platform/parameters/gradients.h"
#include "platform/train/lockstep.h"
#include "platform/train/objective.h"
#include "platform/train/observer.h"

namespace phasor {

struct TrainLoop {
  Objective& objective;
  BatchSource& batches;
  Gradients& gradients;
  Optimizer& optimizer;
  Schedule schedule;
  int64_t total_steps = 0;
  std::vector<StepObserver*> observers;
  /// Issues the next step's forward and backward before reading this step's results, so that a GPU
  /// stays busy while the host reduces, logs and decides. Those passes change no weight, so
  /// observers see the same state, and an error that all ranks learn of surfaces only in its own
  /// step. With running statistics, which forward changes, only the batches come early.
  bool looks_ahead = false;
  Lockstep lockstep;
};

/// How far a run has come.
struct RunProgress {
  int64_t step = 0;
  int64_t position = 0;
  int64_t skips = 0;  ///< Adam's bias correction does not count these steps.
};

enum class Outcome : uint8_t { Done, Stopped, Diverged, Failed };

struct TrainingResult {
  Outcome outcome = Outcome::Done;
  StepReport last;
  /// Why the step after `last` has failed. The weights and the optimizer are those of `last`.
  std::exception_ptr failure;
};

/// The training loop. All ranks return the same outcome. A step whose gradient is not finite is
/// skipped. Observers are called in order, until one finds that the run has diverged.
TrainingResult train(const TrainLoop& training, RunProgress start, const Communicator& ranks);

}  // namespace phasor
