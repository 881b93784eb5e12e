#pragma once

#include <memory>
#include <set>

#include "checkpoints/checkpoint.h"
#include "datasets/shards/splits.h"
#include "launch/tasks/evaluation.h"
#include "models/model.h"
#include "platform/device/device.h"
#include "platform/train/task.h"

namespace phasor {

/// Weights that were stored earlier. Its checkpoint has the state and the files, but no tensors.
struct StoredModel {
  const Checkpoint& checkpoint;
  const fs::path& folder;
};

/// A stored model that a part of a larger one starts from.
struct PretrainedPart {
  std::string title;
  fs::path folder;     ///< A checkpoint.
  std::string prefix;  ///< What stands before its names in the larger model.
  NameChoice covers;   ///< By those longer names.
};

/// A task as one config has it: a model, its data, its loss and its metrics. It is all that jobs
/// know of a modality, and refers to the config that it was opened from.
class Workload {
 public:
  virtual ~Workload() = default;

  virtual Model& model() const = 0;
  /// Empty while no data is open.
  virtual std::string data_fingerprint() const = 0;
  virtual Splits splits() const = 0;

  // For one that was opened to train.

  virtual std::shared_ptr<SampleSource> training_samples() const = 0;
  /// See `LoaderOptions::repeats`.
  virtual int64_t repeats() const { return 1; }
  /// Goes on with a copy of the same data.
  virtual void move_data(const fs::path& copy) = 0;
  virtual std::unique_ptr<Task> objective() const = 0;
  virtual int64_t default_micro_batch(const Hardware& hardware) const = 0;
  /// Refuses a way of dividing the global batch that would change what the model computes.
  virtual void check_division(int64_t /*micro_batch*/, int /*ranks*/) const {}
  /// An estimate of the most that a pass of training holds.
  virtual uint64_t activation_bytes(const Hardware& hardware, int64_t micro_batch) const = 0;
  /// Of a training sample once it is loaded.
  virtual uint64_t sample_bytes() const = 0;
  /// Its own fields of the plan. `data` describes the samples in words, and `unit`, if there is
  /// one, is what the progress line counts in place of tokens.
  virtual Json describe() const = 0;
  /// Adds what gives the weights their meaning, such as a tokenizer, to a checkpoint.
  virtual void label(Checkpoint& checkpoint) const = 0;
  /// Refuses stored weights whose inputs or outputs mean something else, or names the parameters
  /// that must then start afresh.
  virtual std::set<std::string> check_start(const StoredModel& stored,
                                            const Config& theirs) const = 0;
  /// Where `model.init` may be a model of another kind: which of its parameters carry over. The
  /// others stay behind, or start afresh. Empty if it must fit as a whole.
  virtual NameChoice carried_over(const Config& /*theirs*/) const { return {}; }
  /// What a new run without `model.init` starts from.
  virtual std::vector<PretrainedPart> pretrained_parts() const { return {}; }
  virtual bool evaluates() const = 0;
  /// Whether the last step's evaluation may take hours.
  virtual bool ends_slowly() const { return false; }

  // For one that was opened from a stored model.

  /// Opens and checks what the config asks to be evaluated on. Returns its checksums, by name.
  virtual Json open_evaluation(const StoredModel& stored) = 0;

  // For both.

  /// An estimate of the most that `evaluate` holds on this occasion, with the samples that it
  /// loads.
  /// `micro_batch` is as in `Evaluation`.
  virtual uint64_t evaluation_bytes(const Hardware& hardware, int64_t micro_batch,
                                    Evaluation::Occasion occasion) const = 0;
  /// A result of held-out data names its `split`, and its `sample` if `eval.sample` chose a part.
  /// Null if paused. Collective, and the same bit for bit on any number of ranks.
  virtual Json evaluate(const Evaluation& evaluation, const Communicator& ranks) const = 0;
  virtual Merit merit() const = 0;
};

}  // namespace phasor
