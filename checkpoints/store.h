#pragma once

#include <cstdint>
#include <map>
#include <optional>

#include "checkpoints/checkpoint.h"

namespace phasor {

/// Which checkpoints outlive a save. The one just saved always does.
struct Retention {
  int64_t keep_last = 2;
  bool keep_best = true;
  int64_t milestone_every = 0;  ///< Keeps the steps that are multiples of this; 0 keeps none.
};

/// The checkpoints of a run: `folder` is RUN/checkpoints, and holds step-NNNNNNNN.
class CheckpointStore {
 public:
  /// Touches nothing.
  CheckpointStore(fs::path folder, Retention retention);

  /// Clears what killed writes left, writes, then prunes. A checkpoint of the same step is
  /// replaced. Being killed at any point leaves only whole checkpoints under their names.
  fs::path save(const Checkpoint& checkpoint);

  /// The newest complete checkpoint. Its checksums are not read.
  std::optional<fs::path> latest() const;

  /// The newest checkpoint whose checksums hold, to resume from. Newer, damaged ones are renamed
  /// to NAME.damaged with a warning. If all are damaged, or one has a newer format, that is a
  /// UserError and nothing is moved.
  std::optional<fs::path> latest_intact();

  /// The checkpoint with the lowest score; of equals, the earliest.
  std::optional<fs::path> best() const;

  /// Every folder with a checkpoint's name, by step.
  std::map<int64_t, fs::path> list() const;

 private:
  void clear_leftovers() const;
  void prune(int64_t saved_step) const;

  fs::path folder_;
  Retention retention_;
};

}  // namespace phasor
