#pragma once

#include <future>

#include "checkpoints/store.h"

namespace phasor {

/// Asynchronous checkpointing: saves one checkpoint at a time, from a background thread. A save
/// that hits a storage error is tried three times. Its methods are collective.
class Saver {
 public:
  /// The first `shards` ranks write their pieces, of which the others hold copies. The root
  /// calls `saved` once a checkpoint is whole.
  Saver(CheckpointStore& store, const Communicator& ranks, int shards,
        std::function<void()> saved = {});
  /// Lets this rank's files be finished, but waits for no other rank.
  ~Saver();

  /// Allocates the host memory that `start` needs for checkpoints like this one.
  void reserve(const Checkpoint& checkpoint);
  /// Waits for the save before, copies the checkpoint's `pieces` to host memory, and returns while
  /// they are written. `first` runs in the writing thread. The copy's memory is kept for the next.
  void start(const Checkpoint& checkpoint, const std::function<void()>& first = {});
  /// Saves without a copy, and returns when that is done.
  void save(const Checkpoint& checkpoint, const std::function<void()>& first = {});

  /// These throw on all ranks if a save has failed on any. `check` does not wait.
  void check();
  void finish();

 private:
  void launch(Checkpoint checkpoint, const std::function<void()>& first);
  void make_room(const Checkpoint& checkpoint);
  Checkpoint snapshot_of(Checkpoint checkpoint);

  CheckpointStore& store_;
  Communicator ranks_;
  Communicator writers_;
  bool writes_;
  std::function<void()> saved_;
  at::Tensor snapshot_;  // bytes
  std::future<void> saving_;
};

}  // namespace phasor
