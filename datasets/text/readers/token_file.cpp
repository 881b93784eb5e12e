#include <algorithm>
#include <array>
#include <charconv>
#include <utility>

#include "datasets/io/bytes.h"
#include "datasets/text/readers/format_readers.h"
#include "datasets/text/readers/megatron_index.h"
#include "platform/core/error.h"
#include "platform/core/input_file.h"
#include "platform/core/text.h"

namespace phasor {
namespace {

constexpr size_t kMaxDocumentTokens = size_t{1} << 18;
constexpr std::string_view kNumpyMagic = "\x93NUMPY";

struct Header {
  int64_t bytes = 0;
  int64_t tokens = 0;
  int64_t width = 2;
  bool is_signed = false;
  int64_t vocabulary_size = 50257;  // GPT-2's.
  int32_t end_of_text = 50256;
  std::optional<fs::path> index;
};

/// Whether every second value is nearly zero, as when wider tokens are read at this width.
bool has_wider_tokens(const InputFile& file, int64_t width) {
  constexpr int64_t kPairs = 256;
  const std::string head = file.read_up_to(0, 2 * width * kPairs);
  if (std::ssize(head) < 2 * width * 16) return false;
  uint32_t low = 0;
  uint32_t high = 0;
  for (int64_t i = 0; i < std::ssize(head) / width; ++i) {
    const uint32_t id = width == 2 ? number_at<uint16_t>(head, i) : number_at<uint32_t>(head, i);
    (i % 2 == 0 ? low : high) |= id;
  }
  return low >= 16 && high < 4;
}

Header bare_header(const InputFile& file, int64_t vocabulary_size) {
  const int64_t width = vocabulary_size <= 1 << 16 ? 2 : 4;
  if (file.size() % width != 0 || has_wider_tokens(file, width)) {
    fail(
        "{}: expected bare tokens of {} bits, as the vocabulary implies, found {}; pass the "
        "--tokenizer that made this file, or save it as .npy",
        file.path(), 8 * width,
        file.size() % width != 0 ? fmt::format("{} bytes", file.size()) : "wider ones");
  }
  return {0, file.size() / width, width};
}

Header megatron_header(const fs::path& path) {
  const MegatronIndex index(path);
  return {.tokens = index.tokens(),
          .width = index.width(),
          .is_signed = index.is_signed(),
          .index = path};
}

Header bin_header(const InputFile& file, int64_t vocabulary_size) {
  if (const auto index = MegatronIndex::beside(file.path())) return megatron_header(*index);
  constexpr int64_t kBytes = 1024;
  const std::string head = file.read_up_to(0, 12);
  const auto slot = [&](size_t i) { return head.size() == 12 ? number_at<int32_t>(head, i) : 0; };
  if (slot(0) == 20240520 && slot(1) == 1) return {kBytes, slot(2)};
  if (slot(0) == 20240801 && slot(1) == 7) return {kBytes, slot(2), 4, false, 128256, 128000};
  if (slot(0) == 20240522) {
    fail("{}: this is llm.c's multiple-choice evaluation file, not a stream of tokens",
         file.path());
  }
  if (slot(0) != 20240520 && slot(0) != 20240801) return bare_header(file, vocabulary_size);
  fail("{}: expected llm.c's header 20240520 version 1 or 20240801 version 7, found {} version {}",
       file.path(), slot(0), slot(1));
}

/// What follows `'key':` in the Python dictionary of an .npy header, between `open` and `close`.
std::string_view npy_value(std::string_view header, std::string_view key, char open, char close) {
  const size_t name = header.find(fmt::format("'{}':", key));
  if (name == std::string_view::npos) return {};
  header = trim(header.substr(name + key.size() + 3));
  return header.starts_with(open) ? header.substr(1, header.find(close, 1) - 1) : "";
}

Header npy_header(const InputFile& file) {
  const std::string head = file.read(0, 12);
  const bool short_form = head[kNumpyMagic.size()] == 1;
  const int64_t start = short_form ? 10 : 12;
  const int64_t length = short_form ? number_at<uint16_t>(head, 4) : number_at<uint32_t>(head, 2);
  const std::string text = file.read(start, std::min<int64_t>(length, 1 << 16));
  const std::string_view type = npy_value(text, "descr", '\'', '\'');
  constexpr std::array kTypes{"<u2", "<i2", "<u4", "<i4", "<u8", "<i8"};
  if (std::ranges::find(kTypes, type) == kTypes.end()) {
    fail("{}: expected little-endian integers of 16, 32 or 64 bits, found the type '{}'",
         file.path(), type);
  }
  const std::string_view shape = npy_value(text, "shape", '(', ')');
  Header header{start + length, 0, type[2] - '0', type[1] == 'i'};
  const auto parsed = std::from_chars(shape.begin(), shape.end(), header.tokens);
  if (parsed.ec != std::errc() || std::string_view(parsed.ptr, shape.end()) != ",") {
    fail("{}: expected one dimension of tokens, found the shape ({})", file.path(), shape);
  }
  return header;
}

Header read_header(const InputFile& file, const ReadOptions& options) {
  const bool numpy = file.read_up_to(0, kNumpyMagic.size()) == kNumpyMagic;
  if (!numpy && to_lower(file.path().extension().string()) == ".npy") {
    fail("{}: not a NumPy file: it does not start with \\x93NUMPY", file.path());
  }
  Header header = numpy ? npy_header(file) : bin_header(file, options.vocabulary_size);
  const int64_t body = file.size() - header.bytes;
  if (body < 0 || body % header.width != 0 || body / header.width != header.tokens) {
    fail("{}: truncated or too long: its {} promises {} tokens of {} bytes, but {} bytes follow",
         file.path(), header.index ? "index" : "header", header.tokens, header.width,
         std::max<int64_t>(body, 0));
  }
  return header;
}

class TokenChunks : public ChunkReader {
 public:
  TokenChunks(const fs::path& path, ReadOptions options)
      : file_(path), header_(read_header(file_, options)), options_(std::move(options)) {
    if (header_.index) index_.emplace(*header_.index);
  }

  std::optional<Chunk> next() override {
    if (done_ == header_.tokens) return std::nullopt;
    const int64_t count = std::min(header_.tokens - done_, options_.chunk_bytes / header_.width);
    const std::string bytes = file_.read(progress(), count * header_.width);
    for (int64_t i = 0; i < count; ++i) {
      const int64_t id = id_at(bytes, i);
      if (id < 0 || id >= options_.vocabulary_size) {
        fail(
            "{}: token {} has the id {}, outside the vocabulary of {}; pass the --tokenizer that "
            "made this file",
            file_.path(), done_ + i, id, options_.vocabulary_size);
      }
      add(static_cast<int32_t>(id), done_ + i);
    }
    done_ += count;
    if (done_ == header_.tokens) end_document();
    return ready_chunk(std::exchange(documents_, {}));
  }

  int64_t progress() const override { return header_.bytes + (done_ * header_.width); }

 private:
  void add(int32_t id, int64_t position) {
    if (index_ ? position == next_start_ : id == options_.end_of_text) {
      end_document();
      if (id != options_.end_of_text) open_.push_back(options_.end_of_text);
      if (index_) next_start_ = index_->start_after(position);
    }
    if (open_.size() == kMaxDocumentTokens) cut();
    open_.push_back(id);
  }

  void end_document() {
    if (index_ && !open_.empty() && open_.back() == options_.end_of_text) open_.pop_back();
    cut();
  }

  void cut() {
    if (!open_.empty()) documents_.emplace_back(bytes_of(open_));
    open_.clear();
  }

  int64_t id_at(std::string_view bytes, int64_t i) const {
    if (header_.width == 1) return number_at<uint8_t>(bytes, i);
    if (header_.width == 8) return number_at<int64_t>(bytes, i);
    if (header_.width == 4) return number_at<int32_t>(bytes, i);
    return header_.is_signed ? number_at<int16_t>(bytes, i) : number_at<uint16_t>(bytes, i);
  }

  InputFile file_;
  Header header_;
  ReadOptions options_;
  std::optional<MegatronIndex> index_;
  int64_t next_start_ = 0;
  int64_t done_ = 0;
  Documents documents_;
  std::vector<int32_t> open_;  // The document that has not ended yet.
};

}  // namespace

SourceFacts inspect_token_file(const fs::path& path, const ReadOptions& options) {
  const InputFile file(path);
  const Header header = read_header(file, options);
  return {.format = SourceFormat::Tokens,
          .stamp = header.index ? stamp_of(*header.index) : "",
          .unit_bytes = {file.size()},
          .vocabulary_size = header.vocabulary_size,
          .end_of_text = header.end_of_text};
}

std::unique_ptr<ChunkReader> read_token_file(const Piece& piece, const ReadOptions& options) {
  return std::make_unique<TokenChunks>(piece.source->file.path, options);
}

}  // namespace phasor
