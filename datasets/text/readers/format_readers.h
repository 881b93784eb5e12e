#pragma once

#include <string_view>

#include "datasets/text/readers/source.h"

/// What formats.h chooses from. For each format, `inspect_*` checks a file and cuts it into units,
/// and `read_*` reads some of those. A format with `open_*` is read as one unit. A null document
/// counts as an empty one.
namespace phasor {

/// Reads all of a text file, which may be compressed, to check its bytes and its documents' sizes.
SourceFacts inspect_text_file(const fs::path& path);

/// The file is one document, unless lines that hold only <|endoftext|> divide it. Lines end in LF.
std::unique_ptr<ChunkReader> read_text_chunks(const Piece& piece);

struct JsonLine {
  std::string document;
  std::string problem;  ///< Empty if the line is right.
};

/// Takes the string under `key` from a JSON object, and builds nothing else of it. With
/// `may_be_bare`, a string by itself serves too.
JsonLine parse_json_line(std::string_view line, const std::string& key, bool may_be_bare = false);

/// Checks the first lines. A plain UTF-8 file has a unit for every `unit_bytes`; a line belongs to
/// the unit that it starts in. Any other file is one unit.
SourceFacts inspect_json_lines(const fs::path& path, const ReadOptions& options,
                               int64_t unit_bytes);
/// Skips blank lines.
std::unique_ptr<ChunkReader> read_json_lines(const Piece& piece, const ReadOptions& options);

/// Whether JSON that starts with `head` is a list, or objects of several lines each.
bool starts_like_json_list(std::string_view head);

/// Whether the first record, in a list or not, is an object with a document in it.
bool starts_with_json_document(const fs::path& path, const ReadOptions& options);

/// A record is an object, or the document itself.
std::unique_ptr<ChunkReader> open_json_list(const fs::path& path, const ReadOptions& options);

/// The comma, tab, semicolon or bar at which the first line of `head` has a column with this name.
/// It is the `usual` one where that is the only column.
std::optional<char> delimiter_for(std::string_view head, std::string_view column, char usual);

/// The text column of a CSV or TSV file, which may be compressed. Lines in a document end in LF.
std::unique_ptr<ChunkReader> open_table(const fs::path& path, char delimiter,
                                        const ReadOptions& options);

/// Finds the text column by name. Each row group is a unit.
SourceFacts inspect_parquet(const fs::path& path, const ReadOptions& options);

/// Reads that one column, page by page.
std::unique_ptr<ChunkReader> read_parquet(const Piece& piece, const ReadOptions& options);

/// The text column of an Arrow IPC stream, as `save_to_disk` writes it, or of a Feather file.
std::unique_ptr<ChunkReader> open_arrow(const fs::path& path, const ReadOptions& options);

/// Checks the header and the size of a NumPy .npy of integers, or of a .bin: llm.c's, Megatron's,
/// or bare tokens, whose width is the least of 16 and 32 bits that holds the vocabulary.
SourceFacts inspect_token_file(const fs::path& path, const ReadOptions& options = {});

/// Keeps every token. A document starts with the file, at each end-of-text token, and after
/// 262,144 tokens without one. Megatron's documents are those of its index, and get their
/// end-of-text token in front.
std::unique_ptr<ChunkReader> read_token_file(const Piece& piece, const ReadOptions& options);

}  // namespace phasor
