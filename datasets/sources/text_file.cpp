#include "datasets/sources/text_file.h"

#include <utility>

#include "datasets/io/byte_stream.h"
#include "platform/core/error.h"
#include "platform/core/unicode.h"

namespace phasor {
namespace {

constexpr int64_t kReadStep = int64_t{1} << 20;
constexpr int64_t kUnmeasuredBytes = 64 * kReadStep;

bool unpacks_within_limit(const fs::path& path) {
  ByteStream stream(path);
  int64_t size = 0;
  for (std::string block; size <= kMaxDocumentBytes && stream.read(block, kReadStep) > 0;
       block.clear()) {
    size += std::ssize(block);
  }
  return size <= kMaxDocumentBytes;
}

void unify_line_ends(std::string& text) {
  size_t kept = text.find('\r');
  if (kept == std::string::npos) return;
  for (size_t at = kept; at < text.size(); ++at) {
    if (text[at] == '\r' && text[at + 1] == '\n') continue;
    text[kept++] = text[at] == '\r' ? '\n' : text[at];
  }
  text.resize(kept);
}

class TextChunks : public ChunkReader {
 public:
  explicit TextChunks(const Piece& piece) : piece_(piece) {}

  std::optional<Chunk> next() override {
    if (std::exchange(done_, true)) return std::nullopt;
    const auto decode = [source = piece_.source] {
      Documents documents;
      documents.push_back(read_document(source->file.path));
      return documents;
    };
    return Chunk{decode, piece_.bytes};
  }

  int64_t progress() const override { return done_ ? piece_.bytes : 0; }

 private:
  Piece piece_;
  bool done_ = false;
};

}  // namespace

std::string read_document(const fs::path& path) {
  ByteStream stream(path);
  std::string bytes;
  // A small file may unpack to any size, so a long one is measured before it is held.
  bool fits = fs::file_size(path) <= kMaxDocumentBytes;
  while (fits && stream.read(bytes, kReadStep) > 0) {
    const bool is_long = stream.compressed() && bytes.size() == kUnmeasuredBytes;
    fits = is_long ? unpacks_within_limit(path) : bytes.size() <= kMaxDocumentBytes;
  }
  if (!fits) {
    fail("{}: a text file is one document, of at most 1 GiB; cut it up, as with `split -C 1M`",
         path);
  }
  std::string text = decode_text(bytes, path);
  unify_line_ends(text);
  return text;
}

std::unique_ptr<ChunkReader> read_text_chunks(const Piece& piece) {
  return std::make_unique<TextChunks>(piece);
}

}  // namespace phasor
