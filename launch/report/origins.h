#pragma once

#include "launch/report/runs.h"

namespace phasor {

inline constexpr const char* kOriginKey = "starts_from";

/// Gives `run` its `kOriginKey` from its run.json: words that differ wherever the weights do.
void read_origin(RunSummary& run, const Json& facts);

/// Where each run has started from its own counterpart in one folder, as in a chain of sweeps, that
/// folder becomes the origin of them all.
void join_chained_origins(std::vector<RunSummary>& runs);

}  // namespace phasor
