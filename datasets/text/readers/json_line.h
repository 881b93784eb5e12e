#pragma once

#include <string>
#include <string_view>

namespace phasor {

struct JsonLine {
  std::string document;
  std::string problem;  ///< Empty if the line is right.
};

/// Takes the string under `key` from a JSON object, and builds nothing else of it. With
/// `may_be_bare`, a string by itself serves too.
JsonLine parse_json_line(std::string_view line, const std::string& key, bool may_be_bare = false);

}  // namespace phasor
