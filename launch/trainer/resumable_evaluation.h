#pragma once

#include "launch/trainer/config/run_config.h"

namespace phasor {

/// Calls `evaluate`, which uses `evaluation` and gives null if it has paused. What it has found by
/// then is kept in the run's folder, and the next call for the same `subject` (the weights and the
/// data) and settings goes on from there. Collective.
Json evaluate_resumably(const RunConfig& config, const Json& subject, const Model& model,
                        Evaluation& evaluation, const std::function<bool()>& wants_pause,
                        const Communicator& ranks, const std::function<Json()>& evaluate);

/// For when the result has been stored. Collective.
void remove_paused_evaluation(const fs::path& run, const Communicator& ranks);

}  // namespace phasor
