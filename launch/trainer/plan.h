#pragma once

#include "launch/trainer/memory_plan.h"

namespace phasor {

/// What follows from a config, its data and the hardware.
struct Plan {
  int ranks = 1;
  int64_t samples = 0;
  int64_t total_steps = 0;
  int64_t micro_batch = 0;
  /// These have their epochs turned into steps.
  Schedule schedule;
  int64_t eval_every = 0;
  MemoryPlan memory;
};

/// The config's schedule, with its warm-up in steps.
Schedule schedule_in_steps(const RunConfig& config, int64_t total_steps, int64_t samples);

/// Allocates nothing of the model. The micro-batch is the config's, or else the one that the run
/// chose earlier, or else the task's default.
Plan make_plan(const RunConfig& config, const TrainingTask& task, const TrainingData& data,
               const Hardware& hardware, int ranks, int64_t earlier_micro_batch = 0);

/// The fields of `train --dry-run --json`.
Json describe_plan(const Plan& plan, const RunConfig& config, const TrainingTask& task,
                   const TrainingData& data, const Hardware& hardware);

/// The same, and the field `start`, as lines for people.
std::string plan_text(const Json& description);

}  // namespace phasor
