#pragma once

#include "checkpoints/checkpoint.h"
#include "encodings/core/choice.h"
#include "launch/run/options.h"
#include "models/gpt2/gpt2_options.h"
#include "platform/device/device.h"
#include "platform/train/optimizer.h"
#include "platform/train/parallel.h"
#include "platform/train/schedule.h"

namespace phasor {

/// A config whose keys are all known and in range.
struct RunConfig {
  /// Keys that only training requires may be missing; see `check_for_training`.
  RunConfig(Settings settings, std::string source);

  void check_for_training() const;

  Config config;
  TaskOptions task;
  Gpt2Options model;
  EncodingChoice encoding;
  TrainOptions train;
  DeviceOptions device;
  ParallelOptions parallel;
  OptimizerOptions optimizer;
  Schedule schedule;
  LogOptions log;
  CheckpointOptions checkpoint;
  EvalOptions eval;
};

/// A TOML file with `--set` assignments over it, and without its `[sweep]`.
RunConfig read_run_config(const fs::path& file, const std::vector<std::string>& assignments);

/// The settings stored in a checkpoint that was read from `folder`.
Settings stored_settings(const Checkpoint& checkpoint, const fs::path& folder);

/// The config of an earlier run, to compare with. It loads no plug-in, so of an encoding that is
/// not known it has only the name.
RunConfig earlier_config(Settings settings, const fs::path& origin);

/// Every key but the encodings' own options.
std::vector<Key> run_keys();

}  // namespace phasor
