#pragma once

#include <memory>

#include "datasets/text/readers/source.h"

namespace phasor {

/// Checks the first lines. A plain UTF-8 file has a unit for every `unit_bytes`; a line belongs to
/// the unit that it starts in. Any other file is one unit.
SourceFacts inspect_json_lines(const fs::path& path, const ReadOptions& options,
                               int64_t unit_bytes);

/// Skips blank lines. A null document is an empty one.
std::unique_ptr<ChunkReader> read_json_lines(const Piece& piece, const ReadOptions& options);

}  // namespace phasor
