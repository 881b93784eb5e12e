#pragma once

#include "launch/tasks/dense/dense_model.h"
#include "models/segmentation/segmenter.h"

namespace phasor {

struct SegmentEvalOptions {
  double stride = 2.0 / 3;
  std::vector<double> scales;
  bool flip = true;

  void declare(Keys& keys);
};

/// Of a confusion matrix [true, predicted], in percent: `miou` and `mean_accuracy` over the classes
/// that occur, `pixel_accuracy`, and `classes`, the IoU of each.
Json score_confusion(const at::Tensor& confusion);

/// Scores a segmenter on whole images, against masks of their own size.
struct SegmentScorer {
  const DenseModel& model;
  const Segmenter& head;
  const SegmentEvalOptions& options;
  int64_t classes;

  /// For `DenseModel::score`.
  Json operator()(const DenseEvalLoop& loop) const;

  /// The head's scores for one image's `pixels`, [1, rows, columns, classes]: from one pass, or
  /// their mean over windows of the training size.
  at::Tensor scores_of(const at::Tensor& pixels) const;
};

}  // namespace phasor
