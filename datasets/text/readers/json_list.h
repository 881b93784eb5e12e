#pragma once

#include <memory>
#include <string_view>

#include "datasets/text/readers/source.h"

namespace phasor {

/// Whether JSON that starts with `head` is a list, or objects of several lines each.
bool starts_like_json_list(std::string_view head);

/// Whether the first record, in a list or not, is an object with a document in it.
bool starts_with_json_document(const fs::path& path, const ReadOptions& options);

/// Checks the first records. The file is one unit.
SourceFacts inspect_json_list(const fs::path& path, const ReadOptions& options);

/// A record is an object, or the document itself. A null document is an empty one.
std::unique_ptr<ChunkReader> read_json_list(const Piece& piece, const ReadOptions& options);

}  // namespace phasor
