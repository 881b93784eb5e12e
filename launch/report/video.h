#pragma once

#include "launch/report/comparison.h"

/// What a report shows of video runs, beyond their metrics.
namespace phasor {

/// The `needle` and `attention` of an arm, averaged over its seeds; null where it has none.
Json video_maps(const Arm& arm);

/// Accuracy by task: for each benchmark and each of its tables, `benchmark`, `title`, `table`,
/// `tasks` and, for each arm, null or a figure for each task.
Json task_tables(const Comparison& comparison);

/// A head, then a row per arm and task of those tables.
std::vector<Json> task_rows(const Comparison& comparison, const Json& tables);

/// Says where scores are incomplete, or not of the same thing.
void note_video_scores(const std::vector<Arm>& arms, std::vector<std::string>& notes);

}  // namespace phasor
