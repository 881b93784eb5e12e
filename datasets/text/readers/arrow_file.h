#pragma once

#include <memory>

#include "datasets/text/readers/source.h"

namespace phasor {

/// Finds the text column of an Arrow IPC stream, as `save_to_disk` writes it, or of an IPC file
/// (Feather). The file is one unit.
SourceFacts inspect_arrow_file(const fs::path& path, const ReadOptions& options);

/// A null document is an empty one.
std::unique_ptr<ChunkReader> read_arrow_file(const Piece& piece, const ReadOptions& options);

}  // namespace phasor
