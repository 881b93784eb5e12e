#pragma once

#include "launch/run/plan.h"

namespace phasor {

struct JobOptions {
  fs::path run;
  fs::path fork;
  bool dry_run = false;
  /// For a dry run: plans for this many ranks in place of those that there are.
  int planned_ranks = 0;
};

/// A config that has been checked against its data, the devices and the launch. Nothing of the
/// model is allocated, and nothing is written to the run folder.
struct JobSetup {
  /// Collective.
  JobSetup(RunConfig requested, const JobOptions& options, const Communicator& ranks);

  RunConfig config;
  Hardware hardware;
  std::unique_ptr<TextDataset> data;
  std::unique_ptr<Gpt2> model;
  Plan plan;
};

}  // namespace phasor
