#pragma once

#include <memory>
#include <set>

#include "checkpoints/checkpoint.h"
#include "datasets/shards/splits.h"
#include "launch/trainer/task/evaluation.h"
#include "models/model.h"
#include "platform/train/objective.h"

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

/// How a model's weights are labelled in a checkpoint, and which stored ones it can start from.
class WarmStart {
 public:
  virtual ~WarmStart() = default;
  /// Adds what gives the weights their meaning, such as a tokenizer, to a checkpoint.
  virtual void label(Checkpoint& checkpoint) const = 0;
  /// Refuses stored weights whose inputs or outputs mean something else, or names the parameters
  /// that must then be reinitialised.
  virtual std::set<std::string> check_start(const StoredModel& stored,
                                            const Config& theirs) const = 0;
  /// Where `model.init` may be a model of another kind: which of its parameters carry over. The
  /// others stay behind, or are reinitialised. Empty if it must fit as a whole.
  virtual NameChoice carried_over(const Config& /*theirs*/) const { return {}; }
  /// What a new run without `model.init` starts from.
  virtual std::vector<PretrainedPart> pretrained_parts() const { return {}; }
};

struct TrainingData {
  std::string fingerprint;
  Splits splits;
  std::shared_ptr<SampleSource> samples;
  uint64_t sample_bytes = 0;  ///< Once it is loaded.
  int64_t repeats = 1;        ///< See `LoaderOptions::repeats`.
};

struct Packing {
  int64_t token_budget = 0;  ///< See `LoaderOptions`.
  uint64_t activation_bytes = 0;
};

/// Features that a task computes once and keeps on disk.
struct CachePlan {
  fs::path folder;
  uint64_t bytes = 0;
};

struct Precomputation {
  const Hardware& hardware;
  const Communicator& ranks;
  /// Collective, and the same on all ranks.
  std::function<bool()> wants_stop;
};

/// A task that is opened to train: a model, its data and its objective. It refers to its config.
class TrainingTask : public WarmStart {
 public:
  virtual Model& model() const = 0;
  virtual TrainingData data() const = 0;
  /// Goes on with a copy of the same data, or of one data set of a mixture.
  virtual void move_data(const fs::path& copy) = 0;
  virtual std::optional<CachePlan> cache(const Hardware& /*hardware*/) const { return {}; }
  /// Fills that cache, once the weights are loaded. Returns the samples to train on, which are
  /// those of `data` in another form, or null if it has stopped early. Collective.
  virtual std::shared_ptr<SampleSource> precompute(const TrainingData& data,
                                                   const Precomputation& /*request*/) {
    return data.samples;
  }
  virtual std::unique_ptr<Objective> objective() const = 0;
  /// Null if nothing is evaluated.
  virtual const Evaluator* evaluator() const = 0;

  /// On average.
  virtual double tokens_per_sample() const {
    return static_cast<double>(model().tokens_per_sample());
  }
  virtual int64_t default_micro_batch(const Hardware& hardware) const = 0;
  /// Refuses a way of dividing the global batch that would change what the model computes.
  virtual void check_division(int64_t /*micro_batch*/, int /*ranks*/) const {}
  /// An estimate of the most that a forward and backward pass holds. A plan may ask about
  /// other settings than the config's.
  virtual uint64_t activation_bytes(const Hardware& hardware, int64_t micro_batch,
                                    bool recomputes) const = 0;
  /// For samples that differ in length: a budget with the memory of `micro_batch` of the longest,
  /// or less if a rank's `share` of a step's samples cannot fill that.
  virtual std::optional<Packing> packing(const Hardware& /*hardware*/, int64_t /*micro_batch*/,
                                         int64_t /*share*/, bool /*recomputes*/) const {
    return {};
  }
  /// Its own fields of the plan. `data` describes the samples in words, and `unit`, if there is
  /// one, is what the progress line counts in place of tokens.
  virtual Json describe() const = 0;
};

/// An objective that is made of functions.
class ObjectiveOf final : public Objective {
 public:
  using Pass = std::function<void(const Batch&, Collective* ranks, Loss&)>;

  ObjectiveOf(std::vector<LossTerm> terms, Pass pass)
      : terms_(std::move(terms)), pass_(std::move(pass)) {}
  std::vector<LossTerm> loss_terms() const override { return terms_; }
  void join(Collective& ranks) override { ranks_ = &ranks; }
  void forward(const Batch& batch, Loss& loss) override { pass_(batch, ranks_, loss); }

 private:
  std::vector<LossTerm> terms_;
  Pass pass_;
  Collective* ranks_ = nullptr;
};

}  // namespace phasor
