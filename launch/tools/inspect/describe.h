#pragma once

#include "platform/core/json.h"

namespace phasor {

/// What a data set, run or checkpoint holds; `type` says which it is. Sizes of files are always
/// checked, and with `verify` their checksums. Damage is a UserError, but a run that is not being
/// verified lists a damaged checkpoint with its `problem`.
Json describe_path(const fs::path& path, bool verify);

}  // namespace phasor
