#pragma once

#include <cstdint>
#include <span>
#include <string_view>

namespace phasor {

/// Names a stream of random numbers. Every draw is a pure function of the key and an index, so no
/// draw depends on ranks, threads or the draws before it. Stored runs depend on these values.
///
///     RandomKey(seed).with("order").with(epoch).permute(i, samples)
class RandomKey {
 public:
  explicit RandomKey(uint64_t seed) : value_(seed) {}

  /// An independent stream for one purpose, parameter, epoch or sample.
  RandomKey with(std::string_view label) const;
  RandomKey with(uint64_t number) const;

  uint64_t bits(uint64_t index) const;
  /// In [0, 1).
  double uniform(uint64_t index) const;
  /// In [0, bound).
  uint64_t below(uint64_t bound, uint64_t index) const;
  /// Standard normal draws number `first`, `first + 1`, ...; `first` is a multiple of 4.
  void fill_normal(std::span<float> out, uint64_t first) const;
  /// Element `index` of a random permutation of [0, size), in constant time and memory.
  uint64_t permute(uint64_t index, uint64_t size) const;

  uint64_t value() const { return value_; }

 private:
  uint64_t value_;
};

}  // namespace phasor
