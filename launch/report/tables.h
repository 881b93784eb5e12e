#pragma once

#include "launch/report/comparison.h"
#include "launch/report/table.h"

namespace phasor {

/// The results with any published ones, and with a baseline the paired differences.
std::vector<Table> headline_tables(const Comparison& comparison);

/// A head, then a row per run, with its last evaluation.
std::vector<Json> run_rows(const Comparison& comparison);

/// A head, then a row per arm and metric.
std::vector<Json> summary_rows(const Comparison& comparison);

}  // namespace phasor
