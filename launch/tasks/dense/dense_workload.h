#pragma once

#include "datasets/scenes/scene_samples.h"
#include "launch/tasks/dense/predictions.h"

namespace phasor {

/// One pass over the held-out images, at one resolution.
struct DenseTour {
  int64_t resolution;
  const HeldOutScenes& scenes;
  /// At the last step or alone, where it may take longer and say more.
  bool is_whole;
  Predictions& predictions;
  const Communicator& ranks;
  /// Visits the batches of `held_out_scenes` with these multiples of the resolution, without
  /// autograd, as `visit_batches` does.
  std::function<bool(const std::vector<double>& scales, Tally,
                     const std::function<void(const Batch&)>&)>
      visit;
};

/// What segmentation and detection share: scenes, and a backbone that takes them.
class DenseWorkload : public Workload {
 public:
  Model& model() const final { return *backbone_; }
  std::string data_fingerprint() const final { return data_ ? data_->fingerprint() : ""; }
  Splits splits() const final { return data_ ? data_->splits() : Splits(); }
  std::shared_ptr<SampleSource> training_samples() const final;
  void move_data(const fs::path& copy) final;
  int64_t default_micro_batch(const Hardware& hardware) const override;
  uint64_t activation_bytes(const Hardware& hardware, int64_t micro_batch) const final;
  uint64_t sample_bytes() const final;
  uint64_t evaluation_bytes(const Hardware& hardware, int64_t micro_batch,
                            Evaluation::Occasion occasion) const final;
  Json describe() const final;
  void label(Checkpoint& checkpoint) const final;
  std::set<std::string> check_start(const StoredModel& stored, const Config& theirs) const final;
  NameChoice carried_over(const Config& theirs) const final;
  bool evaluates() const final { return eval_images() > 0; }
  Json open_evaluation(const StoredModel& stored) final;
  Json evaluate(const Evaluation& evaluation, const Communicator& ranks) const final;

  const Backbone& backbone() const { return *backbone_; }
  /// The backbone's maps of `pixels`.
  TensorList maps_of(const at::Tensor& pixels, const Mode& mode, PassExtras& extras) const;

 protected:
  /// Opens the data unless it is for a `stored` model. The head is then declared in the backbone's
  /// store.
  DenseWorkload(const RunConfig& config, const DenseSettings& settings, const StoredModel* stored);

  /// What `SceneUse::complete` does.
  virtual void complete(Batch& /*batch*/) const {}
  /// An estimate for one image.
  virtual uint64_t loss_bytes(Extent /*padded*/) const { return 0; }
  /// An estimate for scoring one held-out image, which is resized to `size`.
  virtual uint64_t scoring_bytes(Extent size, Extent stored, at::ScalarType precision) const;
  /// An object with `loss`, the merit's field and maybe `classes`, a list of that field's values;
  /// or null if paused. Collective.
  virtual Json score(const DenseTour& tour) const = 0;

  /// The head's terms and the encodings'.
  std::vector<LossTerm> with_encoding_terms(std::vector<LossTerm> terms) const;
  Mode training_mode(const at::Tensor& positions) const;

  const RunConfig& config_;
  std::optional<SceneDataset> data_;
  ClassMap classes_;
  std::unique_ptr<Backbone> backbone_;

 private:
  int64_t eval_images() const {
    return split_.empty() ? 0 : std::min(own_.eval.images, data_.value().images(split_));
  }
  bool has_same_head(const Config& theirs) const;
  /// Stands for the largest and the longest image of a split, from a sample of it.
  Extent largest_stored(const std::string& split) const;
  Extent largest_training_size() const;
  std::vector<int64_t> resolutions_on(Evaluation::Occasion occasion) const;
  uint64_t training_bytes(at::ScalarType precision) const;
  Json score_at(int64_t resolution, const Evaluation& evaluation, const HeldOutScenes& scenes,
                Predictions& predictions, const Communicator& ranks) const;

  const DenseSettings& own_;
  std::string split_;
};

/// A task that is made of functions.
class TaskOf final : public Task {
 public:
  using Pass = std::function<void(const Batch&, Collective* ranks, Loss&)>;

  TaskOf(std::vector<LossTerm> terms, Pass pass)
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
