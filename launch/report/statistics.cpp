#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <ranges>

#include "launch/report/comparison.h"

namespace phasor {
namespace {

constexpr double kLevel = 0.05;
constexpr double kRounding = 1e-12;

/// The probability that Student's t lies within ±sqrt(freedom) tan(angle), as a finite sum
/// (Abramowitz and Stegun, 26.7.3 and 26.7.4).
double central_probability(double angle, int64_t freedom) {
  const bool odd = freedom % 2 == 1;
  const double cosine = std::cos(angle);
  double sum = 0;
  double term = odd ? cosine : 1;
  for (int64_t power = odd ? 1 : 0; power < freedom - 1; power += 2) {
    sum += term;
    term *= cosine * cosine * static_cast<double>(power + 1) / static_cast<double>(power + 2);
  }
  return odd ? 2 / std::numbers::pi * (angle + (std::sin(angle) * sum)) : std::sin(angle) * sum;
}

/// Student's t lies beyond ± this with the probability `level`.
double critical_t(int64_t freedom, double level) {
  double low = 0;
  double high = std::numbers::pi / 2;
  for (int halving = 0; halving < 60; ++halving) {
    const double middle = std::midpoint(low, high);
    (central_probability(middle, freedom) < 1 - level ? low : high) = middle;
  }
  return std::sqrt(freedom) * std::tan(low);
}

/// Of the two-sided t-test, if the true mean is `effect` standard deviations. Given the sample's
/// deviation the mean is normal, so this integrates over that deviation's chi distribution.
double power_of(int64_t count, double effect, double level) {
  constexpr int kNodes = 1000;
  const auto freedom = static_cast<double>(count - 1);
  const double critical = critical_t(count - 1, level);
  const double shift = effect * std::sqrt(count);
  const double reach = 6 / std::sqrt(freedom);
  const double low = std::max(0.0, 1 - reach);
  double weights = 0;
  double sum = 0;
  for (int node = 0; node < kNodes; ++node) {
    const double spread = std::lerp(low, 1 + reach, (node + 0.5) / kNodes);
    const double weight =
        std::exp(((freedom - 1) * std::log(spread)) - (freedom * ((spread * spread) - 1) / 2));
    weights += weight;
    for (const double mean : {shift, -shift})
      sum += weight * std::erfc(((critical * spread) - mean) / std::numbers::sqrt2) / 2;
  }
  return sum / weights;
}

double corrected_level(int64_t comparisons) { return kLevel / static_cast<double>(comparisons); }

Inference corrected_interval(const Estimate& difference, int64_t comparisons) {
  const double deviation = *difference.deviation;
  Inference result{comparisons, critical_t(difference.count - 1, corrected_level(comparisons)) *
                                    deviation / std::sqrt(difference.count)};
  result.has_spread = deviation > kRounding * std::abs(difference.mean);
  result.is_resolved = result.has_spread && std::abs(difference.mean) > result.margin;
  return result;
}

}  // namespace

bool is_resolved(const Estimate& difference, int64_t comparisons) {
  return corrected_interval(difference, comparisons).is_resolved;
}

Inference infer(const Estimate& difference, int64_t comparisons) {
  Inference result = corrected_interval(difference, comparisons);
  if (!result.has_spread || result.is_resolved || difference.mean == 0) return result;
  const double effect = std::abs(difference.mean) / *difference.deviation;
  const auto seeds =
      std::views::iota(difference.count + 1, std::max(difference.count, Inference::kMostSeeds) + 1);
  const auto enough = std::ranges::partition_point(seeds, [&](int64_t count) {
    return power_of(count, effect, corrected_level(comparisons)) < Inference::kPower;
  });
  if (enough != seeds.end()) result.seeds_needed = *enough;
  return result;
}

Estimate estimate(const std::vector<double>& values) {
  const auto count = static_cast<double>(values.size());
  Estimate result{std::ssize(values), std::accumulate(values.begin(), values.end(), 0.0) / count};
  if (values.size() < 2) return result;
  double squares = 0;
  for (const double value : values) squares += (value - result.mean) * (value - result.mean);
  result.deviation = std::sqrt(squares / (count - 1));
  result.margin = critical_t(result.count - 1, kLevel) * *result.deviation / std::sqrt(count);
  return result;
}

}  // namespace phasor
