#pragma once

#include <array>
#include <string>
#include <vector>

#include "platform/core/json.h"

/// The figures of a task's evaluation that reports compare.
namespace phasor {

struct MetricKind {
  std::string name;
  std::string title;
  std::string section;  ///< A path within `eval`.
  const char* field;
  /// Only figures that agree in these fields are compared.
  std::vector<const char*> basis;
  /// If the section has an entry for each length or so, the word for that in a config's messages.
  const char* size = nullptr;
  bool lower_is_better = false;
  /// Whether tables show it, and not only the CSV files and the charts.
  bool is_headline = true;
};

struct TaskMetrics {
  /// Reports show the metrics of a lower one first.
  int place;
  std::vector<MetricKind> (*kinds)();
  /// Makes sections that `eval` does not hold itself.
  Json (*derive)(const Json& eval) = nullptr;
};

const std::vector<MetricKind>& metric_kinds();
/// What all tasks derive from `eval`.
Json derived_sections(const Json& eval);

/// The fields of each entry of `layers`, where an evaluation has measured attention.
inline constexpr std::array kAttentionMeasures{"distance", "entropy", "query_smoothness",
                                               "key_smoothness"};

struct MetricsRegistration {
  explicit MetricsRegistration(const TaskMetrics& metrics) noexcept;
};

}  // namespace phasor
