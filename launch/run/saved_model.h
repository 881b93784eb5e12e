#pragma once

#include "launch/run/run_config.h"
#include "models/gpt2/gpt2.h"

namespace phasor {

/// A run's latest checkpoint, a checkpoint or an imported model, ready to compute with.
struct SavedModel {
  /// `assignments` may change the encoding's options and the keys that do not define a run.
  /// Collective.
  SavedModel(const fs::path& path, const std::vector<std::string>& assignments,
             const Communicator& ranks);

  fs::path folder;
  Checkpoint checkpoint;  ///< Without its tensors.
  RunConfig config;
  Hardware hardware;
  Gpt2 model;
};

}  // namespace phasor
