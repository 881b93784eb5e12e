#pragma once

#include "launch/sweep/coordinates.h"
#include "platform/core/json.h"

namespace phasor {

/// What a report needs of a run folder. Reading one opens no checkpoint and loads no plug-in.
struct RunSummary {
  std::string name;
  fs::path folder;
  /// "done", "diverged", "stopped", "unfinished", "pending" or "unreadable".
  std::string status = "pending";
  Coordinates coordinates;
  /// Its config as plain text, with the data's fingerprint, the planned steps and the like.
  std::map<std::string, std::string> keys;
  std::optional<int64_t> seed;
  std::optional<int64_t> step;
  std::optional<int64_t> steps;
  /// Steps and training losses, averaged down to a few hundred.
  std::vector<std::array<double, 2>> curve;
  /// The field `eval`, by step.
  std::map<int64_t, Json> evaluations;
  /// Any of `tokens_per_second`, `peak_memory_bytes`, `encoding_parameters` and `training_size`.
  std::map<std::string, double> facts;
  int64_t skipped_steps = 0;
  int64_t rollbacks = 0;
  /// Of a run that has ended in a spike of its loss, or has diverged.
  std::optional<int64_t> last_healthy_step;
  Json encoding;  ///< Its scores.json.
  std::string size_name;
  Json published;
  Json origin;  ///< The `fork` or `init` of its run.json.

  bool counts() const { return status != "diverged" && !evaluations.empty(); }
};

struct Runs {
  std::vector<RunSummary> all;
  /// That of the first sweep which has one.
  std::optional<std::string> baseline;
};

/// Each folder is a sweep, a folder of runs, or a run.
Runs read_runs(const std::vector<fs::path>& folders);

}  // namespace phasor
