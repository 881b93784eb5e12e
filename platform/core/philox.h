#pragma once

#include <cstdint>

#include "platform/core/portable.h"

namespace phasor {

struct RandomBits {
  uint32_t a, b, c, d;
};

/// Philox4x32-10 (Salmon et al. 2011): 128 random bits as a pure function of key and counter.
PHASOR_SHARED RandomBits philox(uint64_t key, uint64_t counter_low, uint64_t counter_high) {
  RandomBits x{static_cast<uint32_t>(counter_low), static_cast<uint32_t>(counter_low >> 32),
               static_cast<uint32_t>(counter_high), static_cast<uint32_t>(counter_high >> 32)};
  auto key_low = static_cast<uint32_t>(key);
  auto key_high = static_cast<uint32_t>(key >> 32);
  for (int round = 0; round < 10; ++round) {
    const uint64_t first = uint64_t{0xD2511F53} * x.a;
    const uint64_t second = uint64_t{0xCD9E8D57} * x.c;
    x = {static_cast<uint32_t>(second >> 32) ^ x.b ^ key_low, static_cast<uint32_t>(second),
         static_cast<uint32_t>(first >> 32) ^ x.d ^ key_high, static_cast<uint32_t>(first)};
    key_low += 0x9E3779B9;
    key_high += 0xBB67AE85;
  }
  return x;
}

}  // namespace phasor
