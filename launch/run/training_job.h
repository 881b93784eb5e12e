#pragma once

#include "launch/run/keeper.h"
#include "launch/run/plan.h"
#include "launch/run/run_folder.h"
#include "launch/run/start.h"

namespace phasor {

struct JobOptions {
  fs::path run;
  fs::path fork;
  bool dry_run = false;
};

/// One launch of a run, on a group of ranks. Every method is collective.
class TrainingJob {
 public:
  /// Checks the config, the data, the devices and the run folder, and trains nothing yet. A dry run
  /// writes nothing.
  TrainingJob(const RunConfig& config, JobOptions options, Communicator ranks);

  /// See `plan_text`.
  Json plan() const;

  /// Trains to the end, and returns what it writes to results.json.
  Json train();

 private:
  fs::path own_checkpoint();
  Checkpoint checkpoint_contents(const Optimizer& optimizer) const;
  Json evaluate() const;
  void open_logs();
  Json finish(std::string_view status, Progress progress, const Json& state);

  const RunConfig& config_;
  JobOptions options_;
  Communicator ranks_;
  Hardware hardware_;
  CheckpointStore store_;
  std::unique_ptr<TextDataset> data_;
  std::unique_ptr<Gpt2> model_;
  Plan plan_;
  Start start_;
  std::unique_ptr<RunLock> lock_;
  std::unique_ptr<Monitor> monitor_;
};

}  // namespace phasor
