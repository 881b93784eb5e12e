#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "datasets/prepare/source_splits.h"
#include "platform/core/json.h"

namespace phasor {

inline constexpr int64_t kMaxDocumentBytes = int64_t{1} << 30;
/// Of a line or a record of JSON, and of a row of a table.
inline constexpr size_t kMaxRecordBytes = size_t{256} << 20;

enum class SourceFormat : uint8_t {
  LeftOut,
  Companion,  ///< What a tool saves beside its data, such as an index.
  Text,
  JsonLines,
  JsonList,
  Table,
  Parquet,
  Arrow,
  Tokens
};

/// The result of inspecting a file.
struct SourceFacts {
  SourceFormat format = SourceFormat::LeftOut;
  /// Changes when the content does.
  std::string stamp;
  /// The bytes of each unit that can be read without those before it: a row group, a range of
  /// lines, or the whole file.
  std::vector<int64_t> unit_bytes;
  /// For a token file, what its kind implies when no tokenizer is given.
  int64_t vocabulary_size = 0;
  int32_t end_of_text = 0;
  /// For a text file, whether separators divide it.
  bool is_divided = false;
  /// For a table.
  char delimiter = 0;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(SourceFacts, format, stamp, unit_bytes, vocabulary_size,
                                   end_of_text, is_divided, delimiter)

struct Source {
  ListedFile file;
  SourceFacts facts;
  SourceSplit split = SourceSplit::Train;
};

/// The units [first, end) of a source.
struct Piece {
  const Source* source = nullptr;
  int64_t first = 0;
  int64_t end = 0;
  int64_t bytes = 0;
};

struct ReadOptions {
  std::string text_field;
  int64_t chunk_bytes = int64_t{256} << 10;
  /// For token files. While they are inspected, 0 without a tokenizer.
  int64_t vocabulary_size = 0;
  int32_t end_of_text = 0;
};

/// Valid UTF-8 each, or from a token file the bytes of int32 ids.
using Documents = std::vector<std::string>;

/// Consecutive documents, with the costly part of reading them left to any thread.
struct Chunk {
  std::function<Documents()> decode;
  int64_t bytes = 0;  ///< Roughly, of the documents.
};

/// A chunk whose documents are already decoded.
inline Chunk ready_chunk(Documents documents) {
  int64_t bytes = 0;
  for (const std::string& document : documents) bytes += std::ssize(document);
  return {[all = std::make_shared<Documents>(std::move(documents))] { return std::move(*all); },
          bytes};
}

/// Gives the chunks of a piece, the same ones every time, and then none.
class ChunkReader {
 public:
  virtual ~ChunkReader() = default;
  virtual std::optional<Chunk> next() = 0;
  /// How many of the piece's bytes have been read, roughly.
  virtual int64_t progress() const = 0;
};

}  // namespace phasor
