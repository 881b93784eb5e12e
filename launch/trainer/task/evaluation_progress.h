#pragma once

#include <functional>

#include "platform/core/json.h"
#include "platform/core/named_tensors.h"
#include "platform/train/lockstep.h"

namespace phasor {

/// All that one rank has found in a pass of an evaluation. It must not matter which rank holds
/// what.
struct Tally {
  /// int64 or float64, on any device. The pass sums them over the ranks afterwards.
  std::vector<at::Tensor> sums;
  /// JSON arrays, which it joins.
  std::vector<Json*> lists;
};

/// Lets an evaluation pause between two steps, and go on later on any number of ranks. It knows
/// the passes by their order and names. Its methods are collective.
class EvaluationProgress {
 public:
  /// Never pauses.
  explicit EvaluationProgress(Lockstep lockstep = {}) : lockstep_(std::move(lockstep)) {}
  /// `saved` is what `gathered` gave after an earlier pause, or null; only the root needs it.
  EvaluationProgress(Lockstep lockstep, Json saved, std::function<bool()> wants_pause)
      : lockstep_(std::move(lockstep)),
        saved_(std::move(saved)),
        wants_pause_(std::move(wants_pause)) {}

  /// That of the model. Each step runs in it, and its data ranks divide the step's items.
  const Lockstep& lockstep() const { return lockstep_; }

  /// Adds what an earlier attempt found to an empty tally, and returns how many items that covers.
  int64_t begin_pass(const std::string& name, const Tally& tally, const Communicator& ranks);
  /// Before each step. It is false the first time, so that every attempt gets somewhere.
  bool pauses();
  void end_pass(int64_t done, const Tally& tally, const Communicator& ranks);

  /// All ranks' tallies so far.
  Json gathered(const Communicator& ranks) const;

 private:
  struct Pass {
    std::string name;
    int64_t done = 0;
    std::vector<at::Tensor> sums;  ///< On the CPU.
    std::vector<Json> lists;
  };

  Lockstep lockstep_;
  Json saved_;
  std::function<bool()> wants_pause_;
  bool has_begun_ = false;
  std::vector<Pass> passes_;
};

/// The items of every rank's list, by rank. They may hold binary values. Collective.
Json gather_lists(const Json& own, const Communicator& ranks);

}  // namespace phasor
