#pragma once

#include "launch/trainer/config/run_config.h"
#include "launch/trainer/devices.h"

namespace phasor {

/// The model of a checkpoint, before any weight is read.
struct DeclaredModel {
  /// `changes` may change the keys that do not define a run, and the encoding if its parameters
  /// stay the same. With `trusts_code` it runs the Python that is stored there.
  explicit DeclaredModel(fs::path checkpoint_folder, const Settings& changes = {},
                         bool trusts_code = false);

  /// They stay frozen.
  void read_weights(at::Device device, at::ScalarType precision, const Mesh& mesh = {}) const;

  DeclaredModel(const DeclaredModel&) = delete;
  DeclaredModel& operator=(const DeclaredModel&) = delete;

  StoredModel stored() const { return {checkpoint, folder}; }

  fs::path folder;
  Checkpoint checkpoint;  ///< Without its tensors.
  const RunConfig config;
  std::unique_ptr<Model> model;
};

/// A run's latest checkpoint, a checkpoint or an imported model, with the hardware that a command
/// runs it on. Its methods are collective.
struct SavedModel : DeclaredModel {
  SavedModel(const fs::path& path, const Settings& changes, const Devices& devices,
             const Communicator& ranks, bool trusts_code = false);

  /// Makes the model ready to compute with.
  void load(Devices& devices, const Communicator& ranks) const;

  Hardware hardware;
};

}  // namespace phasor
