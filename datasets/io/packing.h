#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "datasets/io/bytes.h"

/// Packs values into bytes for other ranks, which take them out in the same order.
namespace phasor {

inline void put_number(std::string& out, int64_t number) {
  out += bytes_of(std::span<const int64_t>(&number, 1));
}

inline void put_text(std::string& out, std::string_view text) {
  put_number(out, std::ssize(text));
  out += text;
}

inline void put_texts(std::string& out, const std::vector<std::string>& texts) {
  put_number(out, std::ssize(texts));
  for (const std::string& text : texts) put_text(out, text);
}

struct Unpacker {
  std::string_view rest;

  int64_t number() {
    const auto value = number_at<int64_t>(rest, 0);
    rest.remove_prefix(sizeof(value));
    return value;
  }
  std::string_view text() {
    const int64_t size = number();
    const std::string_view value = rest.substr(0, size);
    rest.remove_prefix(size);
    return value;
  }
  std::vector<std::string> texts() {
    std::vector<std::string> values(number());
    for (std::string& value : values) value = text();
    return values;
  }
  template <class T>
  std::vector<T> array() {
    const std::string_view bytes = text();
    std::vector<T> values(bytes.size() / sizeof(T));
    for (size_t i = 0; i < values.size(); ++i) values[i] = number_at<T>(bytes, i);
    return values;
  }
};

}  // namespace phasor
