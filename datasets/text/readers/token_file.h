#pragma once

#include <memory>

#include "datasets/text/readers/source.h"

namespace phasor {

/// Checks the header and the size of a NumPy .npy of integers, or of a .bin: llm.c's, Megatron's,
/// or bare tokens, whose width is the least of 16 and 32 bits that holds the vocabulary.
SourceFacts inspect_token_file(const fs::path& path, const ReadOptions& options = {});

/// Keeps every token. A document starts with the file, at each end-of-text token, and after
/// 262,144 tokens without one. Megatron's documents are those of its index, and get their
/// end-of-text token in front.
std::unique_ptr<ChunkReader> read_token_file(const Piece& piece, const ReadOptions& options);

}  // namespace phasor
