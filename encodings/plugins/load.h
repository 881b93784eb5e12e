#pragma once

#include <string>

#include "platform/core/files.h"

namespace phasor {

/// Makes a library's encodings known, for the life of the process, and returns its checksum. A
/// library that is loaded already, under any path, is not loaded again.
std::string load_plugin(const fs::path& path);

}  // namespace phasor
