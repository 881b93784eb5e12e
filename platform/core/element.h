#pragma once

#include <cstdint>
#include <cstring>
#include <type_traits>

#include "platform/core/portable.h"

#ifdef __CUDACC__
#include <cuda_bf16.h>
#endif

/// The number formats that kernels read and write. All arithmetic is in fp32 or better.
namespace phasor::ops {

enum class Element : uint8_t { Float32, BFloat16 };

struct BFloat16 {
  uint16_t bits;
};

template <class To, class From>
PHASOR_SHARED To same_bits(From from) {
  To to;
  memcpy(&to, &from, sizeof(to));
  return to;
}

PHASOR_SHARED float widen(float value) { return value; }
PHASOR_SHARED float widen(BFloat16 value) { return same_bits<float>(uint32_t{value.bits} << 16); }

/// Rounds to the nearest, ties to even.
template <class T>
PHASOR_SHARED T narrow(float value) {
  if constexpr (std::is_same_v<T, float>) {
    return value;
  } else {
#ifdef __CUDA_ARCH__
    return {__bfloat16_as_ushort(__float2bfloat16_rn(value))};
#else
    const auto bits = same_bits<uint32_t>(value);
    const uint32_t rounded = (bits + 0x7FFF + ((bits >> 16) & 1)) >> 16;
    const bool is_nan = (bits & 0x7FFFFFFF) > 0x7F800000;
    return {static_cast<uint16_t>(is_nan ? 0x7FC0 : rounded)};
#endif
  }
}

/// A vector of N elements. A GPU loads it in one access, so it must be aligned to its size.
template <class T, int N>
struct Pack {
#ifdef __CUDA_ARCH__
  alignas(sizeof(T) * N < 16 ? sizeof(T) * N : 16)
#endif
      T items[N];  // NOLINT(modernize-avoid-c-arrays): also in device code

  PHASOR_SHARED T& operator[](int i) { return items[i]; }
  PHASOR_SHARED const T& operator[](int i) const { return items[i]; }
};

/// Reinterprets memory as a wider type. The tests' CUDA emulator checks the alignment here.
template <class Wide, class T>
PHASOR_SHARED Wide& view_as(T* memory) {
  return *reinterpret_cast<Wide*>(memory);
}

template <int N, class T>
PHASOR_SHARED Pack<float, N> load(const T* from) {
  const Pack<T, N> stored = view_as<const Pack<T, N>>(from);
  Pack<float, N> values;
  for (int i = 0; i < N; ++i) values[i] = widen(stored[i]);
  return values;
}

template <int N, class T>
PHASOR_SHARED void store(T* to, const Pack<float, N>& values) {
  Pack<T, N> stored;
  for (int i = 0; i < N; ++i) stored[i] = narrow<T>(values[i]);
  view_as<Pack<T, N>>(to) = stored;
}

/// Calls `body` with a value of the element's type.
template <class Body>
void with_element(Element element, const Body& body) {
  element == Element::Float32 ? body(float{}) : body(BFloat16{});
}

}  // namespace phasor::ops
