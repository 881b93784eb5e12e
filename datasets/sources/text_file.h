#pragma once

#include <memory>
#include <string>

#include "datasets/sources/source.h"

namespace phasor {

/// The document in a text file, which may be compressed, as UTF-8 without a byte order mark and
/// with LF at the end of each line.
std::string read_document(const fs::path& path);

std::unique_ptr<ChunkReader> read_text_chunks(const Piece& piece);

}  // namespace phasor
