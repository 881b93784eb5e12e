#pragma once

#include "platform/core/files.h"

namespace phasor {

/// Returns a data set that has both `val` and `test`. If `source` has only one of them, that is a
/// new folder within `copies`: a fixed random half of that split is `val`, the rest is `test`,
/// and the other splits are links to the shards of `source`.
fs::path with_val_and_test(const fs::path& source, const fs::path& copies);

}  // namespace phasor
