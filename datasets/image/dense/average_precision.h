#pragma once

#include "datasets/image/dense/dense_dataset.h"

namespace phasor {

struct Detection {
  Box box;
  double score = 0;
  int64_t label = 0;
};

struct DetectedImage {
  int64_t id = 0;
  std::vector<ObjectAnnotation> objects;
  std::vector<Detection> detections;
};

/// COCO's box average precision (mAP), in percent: `ap`, `ap50`, `ap75`, `ap_small`, `ap_medium`,
/// `ap_large`, `recall` with 100 detections, and `classes`, the AP of each. One without objects is
/// null.
Json score_boxes(const std::vector<DetectedImage>& images, int64_t classes);

/// The detections in COCO's format for results.
std::string coco_results(const std::vector<DetectedImage>& images,
                         const std::vector<int64_t>& category_ids);

}  // namespace phasor
