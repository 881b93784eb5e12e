#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "checkpoints/formats/safetensors.h"
#include "platform/core/json.h"
#include "platform/core/named_tensors.h"
#include "platform/distributed/communicator.h"

/// A checkpoint is a folder: safetensors files, small text files, state.json, and manifest.json
/// with the checksums of them all. docs/formats.md gives the format.
namespace phasor {

struct Checkpoint {
  int64_t step = 0;
  /// The caller's state: the data position, the data's fingerprint and so on.
  Json state;
  /// Lower is better. One that is not finite counts as none.
  std::optional<double> score;
  /// Only scores of one basis, such as a number of tokens, are compared.
  int64_t score_basis = 0;
  /// A milestone is never pruned.
  bool milestone = false;
  /// For saving only. Pruning spares the newest checkpoint whose step `is_healthy`, and the first
  /// after `judged_until`, which may take that one's place.
  std::function<bool(int64_t step)> is_healthy;
  int64_t judged_until = 0;
  /// Such as "model", "adam_mean" and "adam_variance", each keyed by parameter name.
  std::map<std::string, NamedTensors> groups;
  /// For writing only: the values of those that are on the meta device.
  TensorSource source;
  /// More groups, for writing only: this rank's pieces of tensors that have these `shapes`.
  std::map<std::string, NamedPieces> pieces;
  Shapes shapes;
  /// For writing only: this rank's pieces of tensors that no step changes. They belong to each of
  /// the `frozen_groups`, and are stored in files that a run's checkpoints share.
  NamedPieces frozen;
  bool frozen_is_sharded = false;  ///< Otherwise only the root has any.
  std::vector<std::string> frozen_groups{"model"};
  /// Such as "config.toml" and "tokenizer.json", with their content.
  std::map<std::string, std::string> files;

  /// Empty if there is none of that name.
  std::string file(const std::string& name) const {
    return files.contains(name) ? files.at(name) : "";
  }
};

/// Writes a temporary folder, fsyncs and renames it. One process calls it. Tensors may be on any
/// device. A `folder` that already holds something is refused.
void write_checkpoint(const fs::path& folder, const Checkpoint& checkpoint);

/// Reads the state, the files and the named groups (maybe none) into host memory, and verifies
/// the checksums of all that it reads.
Checkpoint read_checkpoint(const fs::path& folder, const std::vector<std::string>& groups);

/// Reads neither files nor tensors.
Checkpoint read_checkpoint_state(const fs::path& folder);

/// Checks every file against the manifest, and throws DamagedCheckpoint (a UserError).
void verify_checkpoint(const fs::path& folder);

/// Whether `path` is a checkpoint folder, damaged or not.
bool is_checkpoint(const fs::path& path);

/// `path` if it is a checkpoint; otherwise the latest one of that run folder, or a UserError.
fs::path find_checkpoint(const fs::path& path);

/// Fills an empty folder that all ranks see. Each rank writes and syncs files with its own pieces;
/// the root then adds its `files`, its state and the manifest. Frozen tensors are linked from the
/// `earlier` checkpoint of the same run, where that is possible. Collective.
void write_checkpoint_files(const fs::path& folder, const Checkpoint& checkpoint,
                            const Communicator& ranks, const fs::path& earlier = {});

}  // namespace phasor
