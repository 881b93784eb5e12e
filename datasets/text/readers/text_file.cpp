#include <algorithm>
#include <utility>

#include "datasets/io/text_stream.h"
#include "datasets/text/readers/format_readers.h"
#include "platform/core/error.h"
#include "platform/core/text.h"

namespace phasor {
namespace {

constexpr int64_t kReadStep = int64_t{256} << 10;
constexpr std::string_view kSeparator = "<|endoftext|>";
/// With the spaces around it.
constexpr size_t kMaxSeparatorLine = 256;

/// A text file, block after block.
class TextBlocks {
 public:
  explicit TextBlocks(const fs::path& path) : stream_(path) {}

  bool done() const { return done_; }

  /// The next block, cut at its separators. The first part continues the last block's last.
  std::vector<std::string> next() {
    const bool starts_line = starts_line_;
    const std::string block = read_block();
    std::vector<std::string> parts;
    size_t used = 0;
    for (size_t at = block.find(kSeparator); at != std::string::npos;) {
      const size_t begin = block.rfind('\n', at) + 1;
      const size_t end = std::min(block.find('\n', at), block.size() - 1) + 1;
      const std::string_view line = std::string_view(block).substr(begin, end - begin);
      if ((begin > 0 || starts_line) && line.size() <= kMaxSeparatorLine &&
          trim(line) == kSeparator) {
        parts.push_back(block.substr(used, begin - used));
        used = end;
      }
      at = block.find(kSeparator, end);
    }
    parts.push_back(block.substr(used));
    return parts;
  }

 private:
  /// Leaves what may become a CRLF or a separator to the next block.
  std::string read_block() {
    std::string block = std::exchange(rest_, {});
    done_ = !stream_.read(block, kReadStep);
    if (!done_ && block.ends_with('\r')) {
      rest_ = "\r";
      block.pop_back();
    }
    unify_line_ends(block);
    const size_t last_line = block.rfind('\n') + 1;
    starts_line_ = block.size() - last_line <= kMaxSeparatorLine;
    if (!done_ && starts_line_) {
      rest_.insert(0, block, last_line);
      block.resize(last_line);
    }
    return block;
  }

  TextStream stream_;
  std::string rest_;
  bool starts_line_ = true;
  bool done_ = false;
};

/// Leaves even the reading to any thread, since a corpus may be millions of small files.
class WholeTextChunk : public ChunkReader {
 public:
  explicit WholeTextChunk(const Piece& piece) : piece_(piece) {}

  std::optional<Chunk> next() override {
    if (std::exchange(done_, true)) return std::nullopt;
    const auto decode = [piece = piece_] {
      Documents documents(1);
      documents.front().reserve(piece.bytes);
      for (TextBlocks blocks(piece.source->file.path); !blocks.done();)
        documents.front() += blocks.next().front();
      return documents;
    };
    return Chunk{decode, piece_.bytes};
  }

  int64_t progress() const override { return done_ ? piece_.bytes : 0; }

 private:
  Piece piece_;
  bool done_ = false;
};

class DividedTextChunks : public ChunkReader {
 public:
  explicit DividedTextChunks(const fs::path& path) : blocks_(path) {}

  std::optional<Chunk> next() override {
    Documents documents;
    while (documents.empty() && !blocks_.done()) {
      documents = blocks_.next();
      documents.front() = std::move(open_) + documents.front();
      open_.clear();
      if (!blocks_.done()) {
        open_ = std::move(documents.back());
        documents.pop_back();
      }
      std::erase_if(documents, [](const std::string& text) { return trim(text).empty(); });
    }
    if (documents.empty()) return std::nullopt;
    Chunk chunk = ready_chunk(std::move(documents));
    given_ += chunk.bytes;
    return chunk;
  }

  int64_t progress() const override { return given_; }

 private:
  TextBlocks blocks_;
  std::string open_;  // The document that has not ended yet.
  int64_t given_ = 0;
};

}  // namespace

SourceFacts inspect_text_file(const fs::path& path) {
  SourceFacts facts{.format = SourceFormat::Text, .unit_bytes = {0}};
  int64_t document_bytes = 0;
  for (TextBlocks blocks(path); !blocks.done();) {
    const std::vector<std::string> parts = blocks.next();
    document_bytes += std::ssize(parts.front());
    if (document_bytes > kMaxDocumentBytes) {
      fail(
          "{}: expected documents of at most 1 GiB; divide the text with lines of {}, or cut it "
          "up, as with `split -C 1M`",
          path, kSeparator);
    }
    if (parts.size() > 1) {
      facts.is_divided = true;
      document_bytes = std::ssize(parts.back());
    }
    for (const std::string& part : parts) facts.unit_bytes.front() += std::ssize(part);
  }
  return facts;
}

std::unique_ptr<ChunkReader> read_text_chunks(const Piece& piece) {
  if (piece.source->facts.is_divided)
    return std::make_unique<DividedTextChunks>(piece.source->file.path);
  return std::make_unique<WholeTextChunk>(piece);
}

}  // namespace phasor
