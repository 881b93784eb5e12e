
#include <algorithm>
#include <limits>
#include <utility>

#include "datasets/io/text_stream.h"
#include "datasets/text/readers/format_readers.h"
#include "platform/core/error.h"

namespace phasor {
namespace {

constexpr int64_t kNoEnd = std::numeric_limits<int64_t>::max();

/// The first byte at or after `offset` that starts a line, or else the end of the file.
int64_t line_start(const fs::path& path, int64_t offset) {
  constexpr int64_t kStep = int64_t{64} << 10;
  if (offset == 0 || offset == kNoEnd) return offset;
  const InputFile file(path);
  for (int64_t at = offset - 1; at < file.size(); at += kStep) {
    const size_t end = file.read_up_to(at, kStep).find('\n');
    if (end != std::string::npos) return at + static_cast<int64_t>(end) + 1;
  }
  return file.size();
}

int64_t lines_before(const fs::path& path, int64_t offset) {
  constexpr int64_t kStep = int64_t{1} << 20;
  const InputFile file(path);
  int64_t lines = 0;
  for (int64_t at = 0; at < offset; at += kStep) {
    lines += std::ranges::count(file.read(at, std::min(kStep, offset - at)), '\n');
  }
  return lines;
}

/// Whole lines, and where they stand.
struct Lines {
  std::string text;
  fs::path path;
  int64_t piece_offset = 0;
  int64_t earlier_in_piece = 0;

  /// Counting the lines before the piece means reading them, so only a message asks for it.
  int64_t number(int64_t index) const {
    return lines_before(path, piece_offset) + earlier_in_piece + index + 1;
  }

  Documents parse(const std::string& key) const {
    Documents documents;
    int64_t index = 0;
    for (std::string_view rest = text; !rest.empty(); ++index) {
      std::string_view line = rest.substr(0, rest.find('\n'));
      line = line.substr(0, line.find('\r'));
      rest.remove_prefix(line.size());
      rest.remove_prefix(rest.starts_with("\r\n") ? 2 : std::min<size_t>(rest.size(), 1));
      if (line.find_first_not_of(" \t\x1A") == std::string_view::npos) continue;
      JsonLine parsed = parse_json_line(line, key);
      if (!parsed.problem.empty()) fail("{}:{}: {}", path, number(index), parsed.problem);
      documents.push_back(std::move(parsed.document));
    }
    return documents;
  }
};

/// The whole lines in the bytes [begin, end).
class LineChunks : public ChunkReader {
 public:
  LineChunks(const fs::path& path, int64_t begin, int64_t end, ReadOptions options)
      : stream_(path, begin, end), options_(std::move(options)), path_(path), begin_(begin) {}

  std::optional<Lines> next_lines() {
    const size_t size = line_end(options_.chunk_bytes - 1);
    if (size == 0) return std::nullopt;
    Lines lines{buffer_.substr(used_, size), path_, begin_, lines_};
    used_ += size;
    lines_ += std::ranges::count(lines.text, '\n');
    return lines;
  }

  std::optional<Chunk> next() override {
    std::optional<Lines> lines = next_lines();
    if (!lines) return std::nullopt;
    const int64_t bytes = std::ssize(lines->text);
    return Chunk{[all = std::move(*lines), key = options_.text_field] { return all.parse(key); },
                 bytes};
  }

  int64_t progress() const override { return stream_.progress(); }

 private:
  /// How many unused bytes there are through the first line end at or after `from`.
  size_t line_end(size_t from) {
    while (true) {
      const std::string_view unused = std::string_view(buffer_).substr(used_);
      const size_t end = unused.find('\n', from);
      if (end != std::string_view::npos) return end + 1;
      if (drained_) return unused.size();
      if (unused.size() > kMaxRecordBytes) fail("{}: a line is longer than 256 MiB", path_);
      from = std::max(from, unused.size());
      buffer_.erase(0, std::exchange(used_, 0));
      drained_ = !stream_.read(buffer_, options_.chunk_bytes);
    }
  }

  TextStream stream_;
  ReadOptions options_;
  fs::path path_;
  std::string buffer_;
  size_t used_ = 0;
  int64_t begin_;
  int64_t lines_ = 0;
  bool drained_ = false;
};

}  // namespace

SourceFacts inspect_json_lines(const fs::path& path, const ReadOptions& options,
                               int64_t unit_bytes) {
  if (const auto lines = LineChunks(path, 0, kNoEnd, options).next_lines()) {
    lines->parse(options.text_field);
  }
  const auto size = static_cast<int64_t>(fs::file_size(path));
  if (!TextStream::can_be_cut(path)) unit_bytes = size;
  SourceFacts facts{SourceFormat::JsonLines};
  for (int64_t at = 0; at < size; at += unit_bytes) {
    facts.unit_bytes.push_back(std::min(unit_bytes, size - at));
  }
  return facts;
}

std::unique_ptr<ChunkReader> read_json_lines(const Piece& piece, const ReadOptions& options) {
  const std::vector<int64_t>& units = piece.source->facts.unit_bytes;
  const int64_t begin = piece.first * units.front();
  const int64_t end = piece.end == std::ssize(units) ? kNoEnd : begin + piece.bytes;
  const fs::path& path = piece.source->file.path;
  return std::make_unique<LineChunks>(path, line_start(path, begin), line_start(path, end),
                                      options);
}

}  // namespace phasor
