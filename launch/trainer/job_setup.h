#pragma once

#include "launch/trainer/devices.h"
#include "launch/trainer/plan.h"

namespace phasor {

struct JobOptions {
  fs::path run;
  fs::path fork;
  bool dry_run = false;
  /// For a dry run: plans for this many ranks in place of those that there are.
  int planned_ranks = 0;
  /// For a dry run: the job will start elsewhere, so this host's GPUs and launch say nothing.
  bool elsewhere = false;
  bool allow_changed_plugins = false;
  /// For a dry run: finds the settings that fit a device of so many bytes. That is a GPU, unless
  /// `train.device` says otherwise.
  uint64_t planned_memory = 0;
  /// For an evaluation: runs the Python that the checkpoint holds.
  bool trusts_code = false;
  /// Gives a reason to save and stop that comes from outside this run, or nothing.
  std::function<std::string()> outside_stop = [] { return ""; };
  std::shared_ptr<Devices> devices = std::make_shared<Devices>();
};

/// A config that has been checked against its data, the devices and the launch. Nothing of the
/// model is allocated, and nothing is written to the run folder.
struct JobSetup {
  /// Collective.
  JobSetup(RunConfig requested, const JobOptions& options, const Communicator& ranks);
  JobSetup(const JobSetup&) = delete;
  JobSetup& operator=(const JobSetup&) = delete;

  Model& model() const { return task->model(); }

  const RunConfig config;
  /// What config.toml holds: `config`, with what `train.exact` or a sweep has chosen for open keys.
  Config recorded;
  Hardware hardware;
  std::unique_ptr<TrainingTask> task;
  TrainingData data;
  Plan plan;
  Json advice;  ///< For `JobOptions::planned_memory`, and otherwise null.
};

}  // namespace phasor
