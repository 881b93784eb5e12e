#pragma once

#include <memory>

#include "datasets/text/readers/source.h"

namespace phasor {

/// Reads all of a text file, which may be compressed, to check its bytes and its documents' sizes.
SourceFacts inspect_text_file(const fs::path& path);

/// The file is one document, unless lines that hold only <|endoftext|> divide it. Lines end in LF.
std::unique_ptr<ChunkReader> read_text_chunks(const Piece& piece);

}  // namespace phasor
