#pragma once

#include "platform/core/random.h"

namespace phasor {

/// A sequence of random numbers that depends only on its key.
class RandomStream {
 public:
  explicit RandomStream(RandomKey key) : key_(key) {}

  double uniform(double low = 0, double high = 1) {
    return low + ((high - low) * key_.uniform(next_++));
  }
  /// Its logarithm is uniform.
  double log_uniform(double low, double high);
  /// In [0, bound).
  int64_t below(int64_t bound) { return static_cast<int64_t>(key_.below(bound, next_++)); }
  bool chance(double probability) { return uniform() < probability; }
  double normal();
  /// Of the distribution Beta(alpha, alpha).
  double beta(double alpha);

 private:
  double log_gamma(double alpha);

  RandomKey key_;
  uint64_t next_ = 0;
};

}  // namespace phasor
