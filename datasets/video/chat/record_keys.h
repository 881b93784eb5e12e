#pragma once

#include <fmt/format.h>

#include <initializer_list>
#include <string>

#include "platform/core/json.h"

/// The keys of an annotation, which each trainer spells in its own way.
namespace phasor {

using Spellings = std::initializer_list<const char*>;

/// The first of `keys` that is there, or null. Tables fill the gaps in their columns with null.
inline const char* key_among(const Json& object, Spellings keys) {
  for (const char* key : keys) {
    if (!member_or_null(object, key).is_null()) return key;
  }
  return nullptr;
}

inline const Json* value_under(const Json& object, Spellings keys) {
  const char* key = key_among(object, keys);
  return key == nullptr ? nullptr : &object[key];
}

inline std::string shown_value(const Json* value) {
  return value == nullptr ? "none" : fmt::format("{:.60}", dump_json(*value));
}

/// Empty if there is none, and JSON if it is not text.
inline std::string label_under(const Json& object, Spellings keys) {
  const Json* value = value_under(object, keys);
  if (value == nullptr) return "";
  return value->is_string() ? value->get<std::string>() : dump_json(*value);
}

}  // namespace phasor
