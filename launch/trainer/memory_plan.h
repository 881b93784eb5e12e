#pragma once

#include "launch/trainer/config/run_config.h"
#include "platform/train/state_bytes.h"

namespace phasor {

/// The memory of the rank that needs the most. All but `state` are estimates.
struct MemoryPlan {
  StateBytes state;
  uint64_t training_bytes = 0;    ///< The activations of a pass.
  uint64_t update_bytes = 0;      ///< Muon's temporaries.
  uint64_t evaluation_bytes = 0;  ///< Those, and the samples that it loads.
  uint64_t batch_bytes = 0;       ///< A step's samples, and those loaded ahead.
  uint64_t step_bytes = 0;        ///< Of those, the ones on the device.
  uint64_t snapshot_bytes = 0;
  uint64_t program_bytes = 0;
  /// The peaks. On a CPU both are the whole.
  uint64_t device_bytes = 0;
  uint64_t host_bytes = 0;
};

/// What depends on how ranks divide the samples: activations, evaluation and batches.
/// `packed_bytes` are the activations of a full token budget, or 0.
MemoryPlan plan_pass_memory(const RunConfig& config, const TrainingTask& task,
                            uint64_t sample_bytes, uint64_t packed_bytes, const Hardware& hardware,
                            int ranks, int64_t micro_batch);
/// Adds what depends on how they divide the state, and the peaks. Allocates nothing of the model.
MemoryPlan with_state_memory(MemoryPlan passes, const RunConfig& config, const Model& model,
                             const Hardware& hardware, int ranks, bool takes_snapshots);
/// For a stored model, all of whose parameters are frozen.
MemoryPlan plan_evaluation_memory(const RunConfig& config, const Model& model,
                                  const Evaluator& evaluator, const Hardware& hardware, int ranks,
                                  int64_t micro_batch);

/// Refuses a plan that is further above this rank's memory than its estimates can be wrong, and
/// warns of one that is above it at all. A job that will run `elsewhere` is never refused.
/// `advise` may give settings that fit the device's memory, in words.
void check_fits(const MemoryPlan& plan, const RunConfig& config, const Hardware& hardware,
                bool elsewhere, const std::function<std::string()>& advise = {});

/// The fields of `--dry-run --json`.
Json describe_memory(const MemoryPlan& plan);

}  // namespace phasor
