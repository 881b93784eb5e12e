#pragma once

#include <string>
#include <vector>

#include "platform/core/files.h"

namespace phasor {

/// A multiple-choice item: a context and its possible endings.
struct Question {
  std::string context;
  std::vector<std::string> endings;
  int64_t right = 0;
};

/// Reads HellaSwag's JSON Lines (Zellers et al. 2019): `ctx`, `endings` and `label`, which may be a
/// string. The file may be compressed, and has at most 256 MiB of text.
std::vector<Question> read_questions(const fs::path& path);

}  // namespace phasor
