#include "datasets/image/augment/random_stream.h"

#include <cmath>
#include <numbers>

namespace phasor {

double RandomStream::log_uniform(double low, double high) {
  return std::exp(uniform(std::log(low), std::log(high)));
}

double RandomStream::normal() {
  const double radius = std::sqrt(-2 * std::log(1 - uniform()));
  return radius * std::cos(uniform(0, 2 * std::numbers::pi));
}

// Marsaglia and Tsang 2000 for alpha + 1, times uniform^(1 / alpha). It returns the logarithm,
// since the value underflows for a small alpha.
double RandomStream::log_gamma(double alpha) {
  const double d = alpha + (2.0 / 3);
  while (true) {
    const double x = normal();
    const double v = std::pow(1 + (x / std::sqrt(9 * d)), 3);
    if (v > 0 && std::log(1 - uniform()) < (x * x / 2) + (d * (1 - v + std::log(v)))) {
      return std::log(d * v) + (std::log(1 - uniform()) / alpha);
    }
  }
}

double RandomStream::beta(double alpha) {
  const double first = log_gamma(alpha);
  return 1 / (1 + std::exp(log_gamma(alpha) - first));
}

}  // namespace phasor
