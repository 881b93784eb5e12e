#pragma once

#include "launch/trainer/plan.h"

namespace phasor {

/// Searches the sharding, context ranks, recomputation and micro-batch of `plan`'s run for those
/// that fit in a device's `memory`, keep the most ranks busy, and send the fewest bytes. Returns
/// the field `advice` of `train --dry-run --json`, which docs/parallel.md describes.
Json find_fitting_settings(const RunConfig& config, const TrainingTask& task,
                           const TrainingData& data, const Hardware& hardware, const Plan& plan,
                           uint64_t memory);

/// That as lines of the plan, each after a line break, and as a sentence of an error.
std::string advice_text(const Json& advice);
std::string advice_sentence(const Json& advice);

}  // namespace phasor
