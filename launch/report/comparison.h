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

/// What a paired difference shows, given how many others the report has.
struct Inference {
  /// The size of the family that the interval is corrected for.
  int64_t comparisons = 1;
  /// Half the width of the interval, with Bonferroni's correction.
  double margin = 0;
  /// Equal differences, as of coarse accuracies, say nothing of their variance.
  bool has_spread = true;
  /// Whether it has, and that interval leaves out zero.
  bool is_resolved = false;
  /// Of one that is not: the pairs that would resolve a true difference of this size and spread
  /// with `kPower`, unless they are over `kMostSeeds`.
  std::optional<int64_t> seeds_needed;

  static constexpr double kPower = 0.8;
  static constexpr int64_t kMostSeeds = 1000;
};

/// `difference` has an interval, and is one of `comparisons`.
Inference infer(const Estimate& difference, int64_t comparisons);
/// The same as `infer(…).is_resolved`, but quick, since it does not look for `seeds_needed`.
bool is_resolved(const Estimate& difference, int64_t comparisons);

/// How the validation figure of the tuning seed depends on one tuned key, with any other tuned keys
/// at the arm's best values. As a chart: `figure` against `number`, a line for each arm.
struct Sensitivity {
  struct Trial {
    std::string value;             ///< The key's, as plain text.
    std::optional<double> number;  ///< The same, if it is one.
    std::optional<double> figure;  ///< None unless it is "done".
    std::string status;            ///< "done", "diverged", "failed" or "unfinished".
    bool is_best = false;
  };

  std::string key;     ///< `optimizer.lr`
  std::string metric;  ///< The field of the evaluation that decides: `loss`, `top1`.
  bool lower_is_better = true;
  /// The values of all arms: numbers in ascending order, anything else in the grid's.
  std::vector<std::string> values;
  /// By index into `Comparison::arms`, each in the order of `values`. Arms may lack some values.
  std::map<size_t, std::vector<Trial>> trials;
};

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
    /// Of the differences that have an interval.
    std::map<Metric, Inference> inferences;
    /// Its parameters less those of its partner.
    std::optional<int64_t> added_parameters;
    std::map<Metric, double> published;
    std::string source;
    int64_t seeds = 0;
  };

  /// Whether tables show a metric, and not only the CSV files and the charts.
  bool is_in_tables(const Metric& metric) const;

  const std::vector<RunSummary>& runs;
  std::optional<std::string> baseline;
  std::vector<Arm> arms;
  std::vector<Figures> figures;  ///< By arm.
  /// One for each tuned key; empty if nothing was tuned. An arm holds only its chosen runs.
  std::vector<Sensitivity> sensitivities;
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
