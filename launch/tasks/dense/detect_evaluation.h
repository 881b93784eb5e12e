#pragma once

#include "launch/tasks/dense/dense_model.h"
#include "models/detection/dino.h"

namespace phasor {

/// Those of each image of a batch of scenes.
std::vector<Objects> objects_in(const Batch& batch);

/// Scores the most likely pairs of a query and a class, without any suppression.
struct DetectScorer {
  const DenseModel& model;
  const Dino& head;
  const SceneDataset& data;
  int64_t detections;

  /// For `DenseModel::score`.
  Json operator()(const DenseEvalLoop& loop) const;
};

}  // namespace phasor
