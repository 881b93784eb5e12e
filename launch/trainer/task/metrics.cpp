#include "launch/trainer/task/metrics.h"

#include <fmt/format.h>

#include <charconv>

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

std::string Metric::name() const { return metric_kinds().at(kind).name; }
std::string Metric::id() const { return size ? fmt::format("{}@{}", name(), *size) : name(); }
bool Metric::lower_is_better() const { return metric_kinds().at(kind).lower_is_better; }
bool Metric::is_headline() const { return metric_kinds().at(kind).is_headline; }

std::string Metric::title() const {
  return size ? fmt::format("{} at {}", metric_kinds().at(kind).title, *size)
              : metric_kinds().at(kind).title;
}

std::optional<Metric> parse_metric(const std::string& id) {
  int64_t size = 0;
  if (const size_t at = id.find('@'); at != std::string::npos)
    std::from_chars(id.data() + at + 1, id.data() + id.size(), size);
  for (size_t kind = 0; kind < metric_kinds().size(); ++kind) {
    const Metric metric{
        kind, metric_kinds().at(kind).size != nullptr ? std::optional(size) : std::nullopt};
    if (metric.id() == id && metric.size.value_or(1) > 0) return metric;
  }
  return std::nullopt;
}

std::vector<std::string> metric_patterns() {
  std::vector<std::string> patterns;
  patterns.reserve(metric_kinds().size());
  for (const MetricKind& kind : metric_kinds())
    patterns.push_back(kind.size == nullptr ? kind.name : kind.name + "." + kind.size);
  return patterns;
}

std::map<Metric, Figure> figures_of(const Json& eval) {
  std::map<Metric, Figure> figures;
  const Json derived = derived_sections(eval);
  for (const MetricKind& kind : metric_kinds()) {
    const Json::json_pointer section(fmt::format("/{}", kind.section));
    const Json& holder = derived.contains(section) ? derived : eval;
    if (!holder.contains(section)) continue;
    const auto add = [&](const std::string& id, const Json& score) {
      const auto metric = parse_metric(id);
      if (!metric || !score.contains(kind.field) || !score[kind.field].is_number()) return;
      Json basis;
      for (const char* key : kind.basis) basis.push_back(score.value(key, Json()));
      figures[*metric] = {score[kind.field], basis.dump()};
    };
    if (kind.size == nullptr) {
      add(kind.name, holder[section]);
      continue;
    }
    for (const auto& [size, score] : holder[section].items())
      add(fmt::format("{}@{}", kind.name, size), score);
  }
  return figures;
}

}  // namespace phasor
