#pragma once

#include "encodings/check/test_model.h"

namespace phasor {

struct Finding {
  std::string check;
  std::string result;  ///< "passed", "FAILED", "not claimed" or "not applicable".
  std::string detail;
};

/// Runs every check of docs/encodings.md. An encoding that serves none of their layouts is a
/// UserError.
std::vector<Finding> check_encoding(const Subject& subject);

}  // namespace phasor
