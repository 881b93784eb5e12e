#pragma once

#include <memory>

#include "launch/sweep/tuning.h"

namespace phasor {

/// An arm of a tuned sweep. Unless its search is settled, the figures of its trials are those that
/// their folders hold now.
struct TunedArm {
  Search search;
  std::string seed;
  int64_t limit = 0;
  /// The folder's name of each trial, by its values.
  std::map<Coordinates, std::string> names;
};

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
  /// Any of `tokens_per_second`, `step_seconds`, `peak_memory_bytes`, `peak_tensor_bytes`,
  /// `parameters`, `encoding_parameters` and `training_size`.
  std::map<std::string, double> facts;
  int64_t skipped_steps = 0;
  int64_t rollbacks = 0;
  /// Of a run that has ended in a spike of its loss, or has diverged.
  std::optional<int64_t> last_healthy_step;
  Json encoding;  ///< Its scores.json.
  std::string size_name;
  Json published;
  Json origin;                  ///< The `fork` or `init` of its run.json.
  bool follows_choice = false;  ///< Its origin is the run that a tuned sweep has chosen for it.
  std::shared_ptr<const TunedArm> tuned;
  bool is_trial = false;
  /// It has other values than its arm's best, and so belongs to no `Arm`.
  bool is_set_aside = false;

  bool is_chosen() const { return tuned && !is_set_aside && tuned->search.chosen() != nullptr; }
  bool tunes(const std::string& key) const { return tuned && tuned->search.keys.contains(key); }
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
