#pragma once

#include <cstdint>
#include <optional>
#include <vector>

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

}  // namespace phasor
