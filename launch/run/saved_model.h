#pragma once

#include "launch/run/devices.h"
#include "models/gpt2/gpt2.h"

namespace phasor {

/// A run's latest checkpoint, a checkpoint or an imported model. Its methods are collective.
struct SavedModel {
  /// `changes` may change the encoding's options and the keys that do not define a run. It reads no
  /// weight.
  SavedModel(const fs::path& path, const Settings& changes, const Devices& devices,
             const Communicator& ranks);

  /// Makes the model ready to compute with.
  void load(Devices& devices, const Communicator& ranks);

  /// Empty if it has none.
  std::string tokenizer_definition() const;

  fs::path folder;
  Checkpoint checkpoint;  ///< Without its tensors.
  RunConfig config;
  Hardware hardware;
  Gpt2 model;
};

}  // namespace phasor
