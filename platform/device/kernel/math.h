#pragma once

#include <cmath>
#include <numbers>

#include "platform/core/element.h"

/// Functions good to a few units in the last place of fp32. The host forms have no calls and no
/// branches, so that loops over them vectorise.
namespace phasor::ops {

inline constexpr double kTwoPi = 6.283185307179586476925;

/// The nearest integer to a value below 2^51.
PHASOR_SHARED double nearest_integer(double value) { return (value + 0x1.8p52) - 0x1.8p52; }

/// The same angle within [-pi, pi].
PHASOR_SHARED double wrap_angle(double angle) {
  return angle - (kTwoPi * nearest_integer(angle * (1 / kTwoPi)));
}

/// On the host, 0 below x = -60, which keeps slow subnormal numbers out of later matmuls.
PHASOR_SHARED float fast_exp(float x) {
#ifdef __CUDA_ARCH__
  return __expf(x);
#else
  // x = n ln 2 + r. Adding 1.5 * 2^23 leaves n in the low bits.
  const float bounded = x > 88.0F ? 88.0F : x;
  const float shifted = (bounded * std::numbers::log2e_v<float>)+0x1.8p23F;
  const float n = shifted - 0x1.8p23F;
  // NOLINTNEXTLINE(modernize-use-std-numbers): ln 2 in two parts, of which the first is short
  const float r = (bounded - (n * 0.693359375F)) + (n * 2.12194440e-4F);
  float series = 1.0F / 720;
  series = (series * r) + (1.0F / 120);
  series = (series * r) + (1.0F / 24);
  series = (series * r) + (1.0F / 6);
  series = (series * r) + 0.5F;
  series = (series * r) + 1.0F;
  series = (series * r) + 1.0F;
  const auto power = same_bits<float>((same_bits<uint32_t>(shifted) + 127) << 23);
  return x < -60.0F ? 0.0F : series * power;
#endif
}

PHASOR_SHARED float reciprocal(float x) {
#ifdef __CUDA_ARCH__
  return __fdividef(1.0F, x);
#else
  return 1.0F / x;
#endif
}

PHASOR_SHARED void sine_cosine(float angle, float& sine, float& cosine) {
#ifdef __CUDA_ARCH__
  // Reduces modulo 2 pi, with 2 pi in two parts. sincosf would need local memory for that.
  constexpr auto kHigh = static_cast<float>(kTwoPi);
  const float turns = rintf(angle * (1 / kHigh));
  const float r = fmaf(turns, static_cast<float>(kHigh - kTwoPi), fmaf(turns, -kHigh, angle));
  sincospif(r * std::numbers::inv_pi_v<float>, &sine, &cosine);
#else
  // angle = n pi + r, with |r| <= pi / 2 and Taylor's series for r.
  const double shifted = (angle * (2 / kTwoPi)) + 0x1.8p52;
  const auto r = static_cast<float>(angle - ((shifted - 0x1.8p52) * (kTwoPi / 2)));
  const float sign = (same_bits<uint64_t>(shifted) & 1) != 0 ? -1.0F : 1.0F;
  const float square = r * r;
  float odd = -1.0F / 39916800;
  odd = (odd * square) + (1.0F / 362880);
  odd = (odd * square) - (1.0F / 5040);
  odd = (odd * square) + (1.0F / 120);
  odd = (odd * square) - (1.0F / 6);
  float even = 1.0F / 479001600;
  even = (even * square) - (1.0F / 3628800);
  even = (even * square) + (1.0F / 40320);
  even = (even * square) - (1.0F / 720);
  even = (even * square) + (1.0F / 24);
  even = (even * square) - 0.5F;
  sine = sign * (r + (r * square * odd));
  cosine = sign * (1.0F + (square * even));
#endif
}

PHASOR_SHARED float logistic(float x) { return x < -60 ? 0 : reciprocal(1 + fast_exp(-x)); }

}  // namespace phasor::ops
