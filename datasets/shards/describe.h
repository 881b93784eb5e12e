#pragma once

#include "platform/core/files.h"
#include "platform/core/json.h"

namespace phasor {

/// Whether `path` is a folder that `phasor prepare` wrote or began to write.
bool is_dataset(const fs::path& path);

/// What a data set holds: `kind`, `fingerprint`, `properties`, `fields`, and under `splits` the
/// counts of records, values, shards and bytes. A missing or truncated shard is a UserError, and
/// with `verify` so is any changed byte.
Json describe_dataset(const fs::path& folder, bool verify);

}  // namespace phasor
