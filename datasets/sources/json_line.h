#pragma once

#include <string>
#include <string_view>

namespace phasor {

struct JsonLine {
  std::string document;
  std::string problem;  ///< Empty if the line is right.
};

/// Takes the string under `key` from a JSON object, and builds nothing else of it.
JsonLine parse_json_line(std::string_view line, const std::string& key);

}  // namespace phasor
