#include "platform/core/random.h"

#include <xxhash.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <numbers>

#include "platform/core/philox.h"

namespace phasor {
namespace {

// The counter's high word keeps the uses of one key apart.
enum Use : uint64_t { kBits, kNumber, kLabel, kNormal, kFirstRound };

constexpr int kFeistelRounds = 8;

uint64_t draw(uint64_t key, uint64_t index, uint64_t use) {
  const RandomBits bits = philox(key, index, use);
  return (uint64_t{bits.b} << 32) | bits.a;
}

/// Box and Muller's transform.
std::array<float, 2> two_normals(uint32_t first, uint32_t second) {
  const double radius = std::sqrt(-2 * std::log((first + 0.5) * 0x1p-32));
  const double angle = 2 * std::numbers::pi * second * 0x1p-32;
  return {static_cast<float>(radius * std::cos(angle)),
          static_cast<float>(radius * std::sin(angle))};
}

}  // namespace

RandomKey RandomKey::with(std::string_view label) const {
  return RandomKey(draw(value_, XXH3_64bits(label.data(), label.size()), kLabel));
}

RandomKey RandomKey::with(uint64_t number) const {
  return RandomKey(draw(value_, number, kNumber));
}

uint64_t RandomKey::bits(uint64_t index) const { return draw(value_, index, kBits); }

double RandomKey::uniform(uint64_t index) const {
  return static_cast<double>(bits(index) >> 11) * 0x1p-53;
}

uint64_t RandomKey::below(uint64_t bound, uint64_t index) const {
  return static_cast<uint64_t>((static_cast<__uint128_t>(bits(index)) * bound) >> 64);
}

void RandomKey::fill_normal(std::span<float> out, uint64_t first) const {
  for (size_t i = 0; i < out.size(); i += 4) {
    const RandomBits bits = philox(value_, (first + i) / 4, kNormal);
    const auto [w, x] = two_normals(bits.a, bits.b);
    const auto [y, z] = two_normals(bits.c, bits.d);
    const std::array values{w, x, y, z};
    std::copy_n(values.begin(), std::min<size_t>(4, out.size() - i), out.subspan(i).begin());
  }
}

// A Feistel network permutes a power of four; repeating it until the value falls below `size`
// permutes [0, size). Halves under three bits would mix poorly.
uint64_t RandomKey::permute(uint64_t index, uint64_t size) const {
  const int half = std::max(3, (static_cast<int>(std::bit_width(size - 1)) + 1) / 2);
  const uint64_t mask = (uint64_t{1} << half) - 1;
  do {
    uint64_t left = index >> half;
    uint64_t right = index & mask;
    for (int round = 0; round < kFeistelRounds; ++round) {
      left ^= draw(value_, right, kFirstRound + round) & mask;
      std::swap(left, right);
    }
    index = (left << half) | right;
  } while (index >= size);
  return index;
}

}  // namespace phasor
