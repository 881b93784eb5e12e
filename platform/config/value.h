#pragma once

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

namespace phasor {

/// A value in a config.
struct Value {
  using List = std::vector<Value>;
  std::variant<bool, int64_t, double, std::string, List> data;

  template <class T>
  const T* as() const {
    return std::get_if<T>(&data);
  }
  bool operator==(const Value& other) const { return data == other.data; }
};

/// The value as TOML that reads back exactly.
std::string to_toml(const Value& value);

/// The value for people, without quotes. 19e3 and 19000 read alike.
std::string plain_text(const Value& value);

}  // namespace phasor
