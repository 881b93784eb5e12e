#pragma once

#include "models/layers/block.h"
#include "platform/distributed/collective.h"
#include "platform/parameters/backward.h"
#include "platform/train/batch.h"
#include "platform/train/loss.h"

namespace phasor {

/// A head that gives each pixel a class. It takes a `Backbone`'s maps, which cover `padded` pixels,
/// and batches whose `masks` are uint8 [samples, rows, columns] and cover the same.
class Segmenter {
 public:
  virtual ~Segmenter() = default;

  /// fp32 [batch, padded rows, padded columns, classes].
  virtual at::Tensor scores(const TensorList& maps, Extent padded) const = 0;
  /// Turns scores, or a mean of them, into probabilities.
  virtual at::Tensor probabilities(const at::Tensor& scores) const = 0;

  virtual std::vector<LossTerm> loss_terms() const = 0;
  /// Adds the counts and the draws that its losses need, to a batch in host memory.
  virtual void prepare(Batch& batch, RandomKey key) const = 0;
  /// `ranks` may be null.
  virtual void add_losses(const TensorList& maps, const Batch& batch, const Mode& mode,
                          Collective* ranks, Loss& loss) const = 0;

  /// A `RowCounter`.
  virtual int64_t rows_of(std::string_view name, const std::vector<Extent>& maps) const = 0;
  /// An estimate of what its losses hold for one image.
  virtual uint64_t loss_bytes(Extent padded) const = 0;
  /// An estimate of the most that `scores` holds for each pixel, beside the classes' scores.
  virtual uint64_t scoring_bytes() const = 0;
};

}  // namespace phasor
