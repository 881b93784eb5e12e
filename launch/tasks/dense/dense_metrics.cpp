#include "launch/trainer/task/metrics.h"

namespace phasor {
namespace {

std::vector<MetricKind> dense_metrics() {
  return {
      {"miou", "mIoU", "resolutions", "miou", {"images", "stride"}, "RESOLUTION"},
      {"miou_multi_scale",
       "mIoU, multi-scale",
       "resolutions",
       "miou_multi_scale",
       {"images", "stride", "scales", "flip"},
       "RESOLUTION"},
      {"pixel_accuracy",
       "Pixel accuracy",
       "resolutions",
       "pixel_accuracy",
       {"images", "stride"},
       "RESOLUTION",
       false,
       false},
      {"ap", "Box AP", "resolutions", "ap", {"images"}, "RESOLUTION"},
      {"ap50", "AP at IoU 0.5", "resolutions", "ap50", {"images"}, "RESOLUTION"},
      {"ap75", "AP at IoU 0.75", "resolutions", "ap75", {"images"}, "RESOLUTION", false, false},
  };
}

const MetricsRegistration registration({30, dense_metrics});

}  // namespace
}  // namespace phasor
