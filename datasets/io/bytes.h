#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>
#include <vector>

namespace phasor {

static_assert(std::endian::native == std::endian::little, "stored numbers are little-endian");

/// The memory of a run of numbers.
template <class T>
std::string_view bytes_of(std::span<const T> numbers) {
  return {reinterpret_cast<const char*>(numbers.data()), numbers.size_bytes()};
}

template <class T>
std::string_view bytes_of(const std::vector<T>& numbers) {
  return bytes_of(std::span<const T>(numbers));
}

/// Text as C libraries take it.
inline const uint8_t* unsigned_data(std::string_view text) {
  return reinterpret_cast<const uint8_t*>(text.data());
}

/// Number `index` of those stored in `bytes`, which need no alignment.
template <class T>
T number_at(std::string_view bytes, size_t index) {
  T number;
  std::memcpy(&number, &bytes[index * sizeof(T)], sizeof(T));
  return number;
}

/// All the numbers stored in `bytes`.
template <class T>
std::vector<T> numbers_in(std::string_view bytes) {
  std::vector<T> numbers(bytes.size() / sizeof(T));
  for (size_t i = 0; i < numbers.size(); ++i) numbers[i] = number_at<T>(bytes, i);
  return numbers;
}

/// The number that up to 8 bytes spell, the highest first.
inline uint64_t big_endian(std::string_view bytes) {
  uint64_t number = 0;
  for (const char byte : bytes) number = (number << 8) | static_cast<uint8_t>(byte);
  return number;
}

}  // namespace phasor
