#pragma once

#include <bit>
#include <cstring>
#include <span>
#include <string_view>
#include <vector>

namespace phasor {

static_assert(std::endian::native == std::endian::little, "stored numbers are little-endian");

/// The memory of a run of numbers.
template <class T>
std::string_view bytes_of(std::span<const T> numbers) {
  return {static_cast<const char*>(static_cast<const void*>(numbers.data())), numbers.size_bytes()};
}

template <class T>
std::string_view bytes_of(const std::vector<T>& numbers) {
  return bytes_of(std::span<const T>(numbers));
}

/// Number `index` of those stored in `bytes`, which need no alignment.
template <class T>
T number_at(std::string_view bytes, size_t index) {
  T number;
  std::memcpy(&number, &bytes[index * sizeof(T)], sizeof(T));
  return number;
}

}  // namespace phasor
