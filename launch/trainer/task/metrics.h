#pragma once

#include <compare>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "platform/core/json.h"

namespace phasor {

/// Something that an evaluation measures, at one length or resolution if it has any. They sort as
/// reports show them.
struct Metric {
  size_t kind = 0;
  std::optional<int64_t> size;

  std::string name() const;
  /// `perplexity@512`, `choice_accuracy`.
  std::string id() const;
  std::string title() const;
  bool lower_is_better() const;
  bool is_headline() const;
  auto operator<=>(const Metric&) const = default;
};

std::optional<Metric> parse_metric(const std::string& id);

/// How a config names each kind: `perplexity.LENGTH`.
std::vector<std::string> metric_patterns();

struct Figure {
  double value = 0;
  /// What was scored. Only figures of one basis are comparable.
  std::string basis;
};

/// The finite figures in the field `eval` of a run.
std::map<Metric, Figure> figures_of(const Json& eval);

}  // namespace phasor
