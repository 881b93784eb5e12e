#pragma once

#include <memory>

#include "datasets/sources/source.h"

namespace phasor {

/// Checks the header and the size of llm.c's .bin, or of a NumPy .npy of integers.
SourceFacts inspect_token_file(const fs::path& path);

/// Keeps every token. A document starts with the file, at each end-of-text token, and after
/// 262,144 tokens without one.
std::unique_ptr<ChunkReader> read_token_file(const Piece& piece, const ReadOptions& options);

}  // namespace phasor
