#include "datasets/shards/field.h"

#include <array>

namespace phasor {
namespace {

struct TypeFacts {
  std::string_view name;
  int64_t bytes;
};

// In the order of ValueType.
constexpr std::array<TypeFacts, 8> kTypes{{{"uint8", 1},
                                           {"uint16", 2},
                                           {"uint32", 4},
                                           {"uint64", 8},
                                           {"int32", 4},
                                           {"int64", 8},
                                           {"float32", 4},
                                           {"float64", 8}}};

}  // namespace

std::string_view type_name(ValueType type) { return kTypes.at(static_cast<size_t>(type)).name; }

std::optional<ValueType> type_named(std::string_view name) {
  for (size_t i = 0; i < kTypes.size(); ++i) {
    if (kTypes.at(i).name == name) return static_cast<ValueType>(i);
  }
  return std::nullopt;
}

int64_t value_bytes(ValueType type) { return kTypes.at(static_cast<size_t>(type)).bytes; }

}  // namespace phasor
