#include <cmath>
#include <numbers>
#include <numeric>

#include "launch/report/comparison.h"

namespace phasor {
namespace {

constexpr double kConfidence = 0.95;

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

double critical_t(int64_t freedom) {
  double low = 0;
  double high = std::numbers::pi / 2;
  for (int halving = 0; halving < 60; ++halving) {
    const double middle = std::midpoint(low, high);
    (central_probability(middle, freedom) < kConfidence ? low : high) = middle;
  }
  return std::sqrt(freedom) * std::tan(low);
}

}  // namespace

Estimate estimate(const std::vector<double>& values) {
  const auto count = static_cast<double>(values.size());
  Estimate result{std::ssize(values), std::accumulate(values.begin(), values.end(), 0.0) / count};
  if (values.size() < 2) return result;
  double squares = 0;
  for (const double value : values) squares += (value - result.mean) * (value - result.mean);
  result.deviation = std::sqrt(squares / (count - 1));
  result.margin = critical_t(result.count - 1) * *result.deviation / std::sqrt(count);
  return result;
}

}  // namespace phasor
