#pragma once

#include <cstdint>

namespace phasor {

/// A hash of a sequence of records that does not depend on how shards divide it: the polynomial
/// with the records' hashes as coefficients, modulo 2^61 - 1. Stored fingerprints depend on it.
class Digest {
 public:
  Digest() = default;
  explicit Digest(uint64_t value) : value_(value % kModulus) {}

  /// Appends `records` records whose own digest is `other`. One record's is `Digest(its hash)`.
  void append(Digest other, int64_t records) {
    for (uint64_t power = kBase; records > 0; records >>= 1, power = multiply(power, power)) {
      if ((records & 1) != 0) value_ = multiply(value_, power);
    }
    value_ = (value_ + other.value_) % kModulus;
  }

  uint64_t value() const { return value_; }

 private:
  static constexpr uint64_t kModulus = (uint64_t{1} << 61) - 1;
  static constexpr uint64_t kBase = 0x13C6EF372FE94F82;

  static uint64_t multiply(uint64_t a, uint64_t b) {
    return static_cast<uint64_t>(static_cast<__uint128_t>(a) * b % kModulus);
  }

  uint64_t value_ = 0;
};

}  // namespace phasor
