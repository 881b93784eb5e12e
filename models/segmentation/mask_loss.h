#pragma once

#include "platform/core/random.h"
#include "platform/train/batch.h"
#include "platform/train/loss.h"

/// Mask2Former's loss: queries are matched to an image's classes, and masks are compared at points.
namespace phasor {

/// A query's mask logits are the dot products of its embedding with the pixels.
struct MaskPredictions {
  at::Tensor logits;      ///< fp32 [batch, layers, queries, classes + 1]; the last stands for none.
  at::Tensor embeddings;  ///< [batch, layers, queries, width].
  at::Tensor pixels;      ///< [batch, rows, columns, width].
};

std::vector<LossTerm> mask_loss_terms();

/// Adds which classes each of the batch's `masks` has, and `points` [samples, layers, count, 2]: so
/// many for matching, three times as many of which the least certain are kept, and a quarter as
/// many that are kept in any case. The masks of one image and layer share these draws.
void prepare_mask_targets(Batch& batch, int64_t layers, int64_t queries, int64_t points,
                          RandomKey key);

void add_mask_losses(const MaskPredictions& predicted, const Batch& batch, Loss& loss);

}  // namespace phasor
