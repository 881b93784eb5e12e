#pragma once

#include "platform/core/json.h"

namespace phasor {

/// A small table as an array of objects. Columns of strings or numbers, or of lists of them, are
/// read, and others are left out.
Json read_parquet_rows(const fs::path& file);

}  // namespace phasor
