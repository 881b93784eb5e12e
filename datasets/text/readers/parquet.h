#pragma once

#include <memory>

#include "datasets/text/readers/source.h"

namespace phasor {

/// Finds the text column by name. Each row group is a unit.
SourceFacts inspect_parquet(const fs::path& path, const ReadOptions& options);

/// Reads that one column, page by page. A null document is an empty one.
std::unique_ptr<ChunkReader> read_parquet(const Piece& piece, const ReadOptions& options);

}  // namespace phasor
