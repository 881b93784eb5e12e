#pragma once

#include <memory>
#include <optional>
#include <string_view>

#include "datasets/text/readers/source.h"

namespace phasor {

/// The comma, tab, semicolon or bar at which the first line of `head` has a column with this name.
/// It is the `usual` one where that is the only column.
std::optional<char> delimiter_for(std::string_view head, std::string_view column, char usual);

/// Checks the header and the first rows of a CSV or TSV file, which may be compressed.
SourceFacts inspect_table(const fs::path& path, char delimiter, const ReadOptions& options);

/// Reads the text column. Lines within a document end in LF.
std::unique_ptr<ChunkReader> read_table(const Piece& piece, const ReadOptions& options);

}  // namespace phasor
