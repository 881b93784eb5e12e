#include "launch/trainer/task/metrics.h"

namespace phasor {
namespace {

std::vector<MetricKind> image_metrics() {
  return {
      {"top1", "Top-1", "resolutions", "top1", {"images"}, "RESOLUTION"},
      {"top5", "Top-5", "resolutions", "top5", {"images"}, "RESOLUTION", false, false},
      {"averaged_top1",
       "Top-1, EMA weights",
       "averaged/resolutions",
       "top1",
       {"images"},
       "RESOLUTION"},
  };
}

const MetricsRegistration registration({20, image_metrics});

}  // namespace
}  // namespace phasor
