#pragma once

#include "datasets/image/dense/batches.h"
#include "launch/tasks/dense/predictions.h"

namespace phasor {

/// One pass over the evaluation images, at one resolution.
struct DenseEvalLoop {
  int64_t resolution;
  const DenseEvalSet& eval_set;
  /// At the last step or alone, where it may take longer and say more.
  bool is_whole;
  Predictions& predictions;
  const Communicator& ranks;
  /// Visits the batches of `dense_evaluation_samples` with these multiples of the resolution,
  /// without autograd, as `visit_batches` does.
  std::function<bool(const std::vector<double>& scales, Tally,
                     const std::function<void(const Batch&)>&)>
      visit;
};

/// A backbone with a head for masks or boxes, which is declared in the backbone's store.
class DenseModel : public Backbone {
 public:
  const ClassMap& classes() const { return classes_; }
  /// The backbone's feature maps of `pixels`.
  TensorList maps_of(const at::Tensor& pixels, const Mode& mode, PassExtras& extras) const;

  virtual std::unique_ptr<Objective> objective() const = 0;
  /// What `DenseBatchHooks::complete` does.
  virtual void complete(Batch& /*batch*/) const {}
  /// Whether it takes batch statistics, and so needs the whole global batch in one pass.
  virtual bool has_batch_norm() const { return false; }
  /// An estimate for one image.
  virtual uint64_t loss_bytes(Extent /*padded*/) const { return 0; }

  /// An estimate for scoring one image, which is resized to `size`.
  virtual uint64_t scoring_bytes(Extent size, Extent stored, at::ScalarType precision) const;
  virtual bool scores_slowly() const { return false; }
  /// An object with `loss`, the best metric's field and maybe `classes`, a list of that field's
  /// values; or null if paused. Collective.
  virtual Json score(const DenseEvalLoop& loop) const = 0;

 protected:
  DenseModel(const RunConfig& config, ClassMap classes);

  /// The head's terms and the encodings'.
  std::vector<LossTerm> with_encoding_terms(std::vector<LossTerm> terms) const;
  Mode training_mode(const at::Tensor& positions) const;

  const RunConfig& config_;

 private:
  const DenseSettings& own_;
  ClassMap classes_;
};

/// Stands for the largest and the longest image of a split, from a sample of it.
Extent largest_stored(const DenseDataset& data, const std::string& split);

}  // namespace phasor
