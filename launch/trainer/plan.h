#pragma once

#include "datasets/loader/loader.h"
#include "launch/trainer/memory_plan.h"

namespace phasor {

/// What follows from a config, its data and the hardware.
struct Plan {
  int ranks = 1;
  int64_t samples = 0;
  int64_t total_steps = 0;
  int64_t micro_batch = 0;
  std::optional<int64_t> token_budget;  ///< See `LoaderOptions`.
  int64_t accumulation_steps = 0;       ///< With a token budget, those of the run's first step.
  /// These have their epochs turned into steps.
  Schedule schedule;
  int64_t eval_every = 0;
  MemoryPlan memory;
  uint64_t exchange_bytes = 0;  ///< What a rank sends in a step.
};

/// What the run chose at its last launch, where it must keep that; 0 or unset for nothing.
struct EarlierChoices {
  int64_t threads = 0;
  int64_t micro_batch = 0;
  std::optional<int64_t> token_budget;
};

/// The config's schedule, with its warm-up in steps.
Schedule schedule_in_steps(const RunConfig& config, int64_t total_steps, int64_t samples);

/// Refuses sharding or context ranks that the model, or so many ranks, cannot have.
void check_parallel(const RunConfig& config, const Model& model, int ranks);

/// The packing of samples that differ in length, if the task and the run have one.
std::optional<Packing> packing_for(const RunConfig& config, const TrainingTask& task,
                                   const Hardware& hardware, int ranks, int64_t micro_batch);

/// What a rank sends in a step: weights, gradients, and with context ranks keys and values.
uint64_t exchange_bytes(const RunConfig& config, const TrainingTask& task, const Hardware& hardware,
                        int ranks, int64_t accumulation_steps);

/// Allocates nothing of the model. The micro-batch is the config's, or else the one that the run
/// chose earlier, or else the task's default.
Plan make_plan(const RunConfig& config, const TrainingTask& task, const TrainingData& data,
               const Hardware& hardware, int ranks, const EarlierChoices& earlier = {});

/// The run's order and division of the samples, for rank 0 at the start.
LoaderOptions loader_options(const Plan& plan, const RunConfig& config, const TrainingData& data);

/// The fields of `train --dry-run --json`.
Json describe_plan(const Plan& plan, const RunConfig& config, const TrainingTask& task,
                   const TrainingData& data, const Hardware& hardware);

/// The same, and the field `start`, as lines for people.
std::string plan_text(const Json& description);

}  // namespace phasor
