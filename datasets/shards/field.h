#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace phasor {

enum class ValueType : uint8_t { UInt8, UInt16, UInt32, UInt64, Int32, Int64, Float32, Float64 };

/// NumPy's name, such as "uint16".
std::string_view type_name(ValueType type);
std::optional<ValueType> type_named(std::string_view name);
int64_t value_bytes(ValueType type);

/// A record holds any number of values, or none, in each field of its data set: a document's
/// tokens, the bytes of an encoded image, one label.
struct Field {
  std::string name;
  ValueType type = ValueType::UInt8;
};

}  // namespace phasor
