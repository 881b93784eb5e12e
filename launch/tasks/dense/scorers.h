#pragma once

#include "launch/tasks/dense/dense_model.h"
#include "models/detection/dino.h"
#include "models/segmentation/segmenter.h"

namespace phasor {

/// Those of each image of a batch.
std::vector<Objects> objects_in(const Batch& batch);

/// Scores the most likely pairs of a query and a class, without any suppression.
struct DetectScorer {
  const DenseModel& model;
  const Dino& head;
  const DenseDataset& data;
  int64_t detections;

  /// For `DenseModel::score`.
  Json operator()(const DenseEvalLoop& loop) const;
};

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
