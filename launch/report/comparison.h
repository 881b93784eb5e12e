#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <vector>

#include "launch/report/arms.h"
#include "launch/trainer/task/metrics.h"

namespace phasor {

/// Of one or more values. One alone has no spread.
struct Estimate {
  int64_t count = 0;
  double mean = 0;
  std::optional<double> deviation;  ///< The sample's, with n - 1.
  /// Half the width of Student's 95% interval for the mean.
  std::optional<double> margin;
};

Estimate estimate(const std::vector<double>& values);

/// Runs as arms, with their figures over seeds. It refers to the runs that it was made of.
struct Comparison {
  /// A `baseline` that no arm is called is a UserError if it is `required`.
  Comparison(const std::vector<RunSummary>& runs, std::optional<std::string> baseline,
             bool required);

  struct Figures {
    std::map<Metric, Estimate> values;
    /// From the partner, over the seeds that both have evaluated at the same step of equally long
    /// runs.
    std::map<Metric, Estimate> differences;
    std::map<Metric, double> published;
    std::string source;
    int64_t seeds = 0;
  };

  const std::vector<RunSummary>& runs;
  std::optional<std::string> baseline;
  std::vector<Arm> arms;
  std::vector<Figures> figures;  ///< By arm.
  std::set<Metric> metrics;
  std::vector<std::string> differing;
  /// What a reader must know before trusting the figures.
  std::vector<std::string> notes;
};

template <class T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

/// The evaluations that an arm's figures are of.
std::vector<std::pair<const RunSummary*, const Json*>> evaluations_of(const Arm& arm,
                                                                      std::optional<int64_t> step);

}  // namespace phasor
