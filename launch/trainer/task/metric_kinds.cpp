#include "launch/trainer/task/metric_kinds.h"

#include <map>

namespace phasor {
namespace {

std::multimap<int, TaskMetrics>& registered_metrics() {
  static std::multimap<int, TaskMetrics> all;
  return all;
}

}  // namespace

const std::vector<MetricKind>& metric_kinds() {
  static const std::vector<MetricKind> all = [] {
    std::vector<MetricKind> kinds;
    for (const auto& [place, metrics] : registered_metrics())
      std::ranges::copy(metrics.kinds(), std::back_inserter(kinds));
    return kinds;
  }();
  return all;
}

Json derived_sections(const Json& eval) {
  Json sections = Json::object();
  for (const auto& [place, metrics] : registered_metrics()) {
    if (metrics.derive != nullptr) sections.update(metrics.derive(eval));
  }
  return sections;
}

MetricsRegistration::MetricsRegistration(const TaskMetrics& metrics) noexcept {
  registered_metrics().emplace(metrics.place, metrics);
}

}  // namespace phasor
