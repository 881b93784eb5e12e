#pragma once

#include "platform/core/json.h"

namespace phasor {

/// Describes a data set, run, checkpoint or safetensors file; `type` says which. It checks file
/// sizes, and with `verify` checksums. Damage is a UserError, except that without `verify` a run
/// lists a damaged checkpoint with its `problem`.
Json describe_path(const fs::path& path, bool verify);

}  // namespace phasor
