#pragma once

#include <memory>

#include "datasets/text/readers/source.h"

namespace phasor {

/// Recognises a file and checks what can be checked quickly. A file that holds no documents, such
/// as an image, is `LeftOut` if it was found in a folder, and a UserError if it was named.
SourceFacts inspect_source(const ListedFile& file, const ReadOptions& options, int64_t unit_bytes);

/// The piece's source outlives the reader and its chunks.
std::unique_ptr<ChunkReader> read_piece(const Piece& piece, const ReadOptions& options);

}  // namespace phasor
