#pragma once

#include "launch/arena/entrants.h"
#include "launch/sweep/sweep_job.h"

namespace phasor {

struct ArenaRequest {
  fs::path out;
  Battery battery;
  std::vector<Entrant> entrants;
  /// A prepared data set, or at the size cpu also sources to prepare. Empty for the battery's own.
  fs::path data;
  /// For every run.
  std::vector<std::string> assignments;
};

/// A stage as a sweep of all entrants.
struct StageSweep {
  BatteryStage stage;
  Sweep sweep;
  /// Its name says which config, data and code the runs are of, so any that are there can be
  /// reused.
  fs::path folder;
  std::string fingerprint;  ///< Of its data.
};

/// The name of the last stage, which times a few steps of each entrant in turn.
inline constexpr const char* kCostStage = "cost";

/// One launch of an arena. Every method is collective.
class ArenaJob {
 public:
  /// Locks the folder, prepares the data, and checks every run.
  ArenaJob(ArenaRequest request, Communicator world);

  const std::vector<StageSweep>& stages() const { return stages_; }
  /// By stage: `stage`, `folder`, and of its `runs` how many are `due`. Tuning may add some.
  const Json& plan() const { return plan_; }

  /// Runs the sweeps in order, until one stops or has a run that failed.
  SweepJob::Ending run();

 private:
  fs::path data_for(const BatteryStage& stage, const Settings& settings) const;
  fs::path prepare_sources() const;
  void add_stage(const BatteryStage& stage, Settings settings, Settings overrides,
                 const std::string& depends_on);

  ArenaRequest request_;
  Communicator world_;
  StopSigns signs_;
  std::optional<FolderLock> lock_;
  std::vector<StageSweep> stages_;
  Json plan_;
};

}  // namespace phasor
