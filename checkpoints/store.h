#pragma once

#include <cstdint>
#include <map>
#include <optional>

#include "checkpoints/checkpoint.h"
#include "platform/distributed/communicator.h"

namespace phasor {

/// Which checkpoints outlive a save. The one just saved and the milestones always do.
struct Retention {
  int64_t keep_last = 2;
  bool keep_best = true;
  /// Also keeps the best of those that a rollback would leave.
  bool may_roll_back = false;
};

/// The checkpoints of a run: `folder` is RUN/checkpoints, and holds step-NNNNNNNN.
class CheckpointStore {
 public:
  /// Touches nothing.
  CheckpointStore(fs::path folder, Retention retention);

  /// Clears what killed writes left, writes, then prunes. A checkpoint of the same step is
  /// replaced. Being killed at any point leaves only whole checkpoints under their names.
  /// Collective: each rank writes its own pieces.
  fs::path save(const Checkpoint& checkpoint, const Communicator& ranks = {});

  /// The newest complete checkpoint whose step `counts`. Its checksums are not read.
  std::optional<fs::path> latest(const std::function<bool(int64_t step)>& counts = {}) const;

  /// Removes the checkpoints after `step`, which a rollback has abandoned.
  void remove_after(int64_t step) const;

  /// Calls `load` on every rank, with one checkpoint after another from the newest, until it throws
  /// DamagedCheckpoint on none, and returns that one. The damaged ones get a warning, and with
  /// `set_aside` the name NAME.damaged. If all are damaged, that is a UserError and nothing is
  /// moved. Those after `last_step` are passed over. Collective, which `load` must not be.
  std::optional<fs::path> load_newest(const std::function<void(const fs::path&)>& load,
                                      const Communicator& ranks = {}, bool set_aside = true,
                                      int64_t last_step = INT64_MAX);

  /// The checkpoint with the lowest score on the latest basis; of equals, the earliest.
  std::optional<fs::path> best() const;

  /// Every folder with a checkpoint's name, by step.
  std::map<int64_t, fs::path> list() const;

 private:
  /// A marker beside the folder, written with the first checkpoint, so that their loss is noticed.
  fs::path witness() const { return folder_.parent_path() / ".has-checkpoints"; }
  void clear_leftovers() const;
  void undo_killed_replacement() const;
  void prune(const Checkpoint& saved) const;

  fs::path folder_;
  Retention retention_;
};

}  // namespace phasor
