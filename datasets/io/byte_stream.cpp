#include "datasets/io/byte_stream.h"

#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>

#include <algorithm>
#include <span>

#include "datasets/io/bytes.h"
#include "platform/core/error.h"

namespace phasor {

class ByteStream::Decoder {
 public:
  Decoder() = default;
  Decoder(const Decoder&) = delete;
  Decoder& operator=(const Decoder&) = delete;
  virtual ~Decoder() = default;

  /// Consumes the front of `input` and fills the front of `output`, and moves both past that.
  /// Returns the library's complaint, or nothing.
  virtual std::string decode(std::string_view& input, std::span<char>& output) = 0;
  /// Whether the data may end here. Several frames may follow each other in a file.
  bool between_frames = false;
};

namespace {

constexpr int64_t kBlockBytes = int64_t{128} << 10;

class Gzip : public ByteStream::Decoder {
 public:
  explicit Gzip(bool zlib_too = false) {
    if (inflateInit2(&stream_, MAX_WBITS + (zlib_too ? 32 : 16)) != Z_OK) throw std::bad_alloc();
  }
  ~Gzip() override { inflateEnd(&stream_); }

  std::string decode(std::string_view& input, std::span<char>& output) override {
    if (between_frames) {
      // Tape and block tools pad a file with zeros.
      input.remove_prefix(std::min(input.find_first_not_of('\0'), input.size()));
      if (input.empty()) return {};
      inflateReset(&stream_);
    }
    stream_.next_in = unsigned_data(input);
    stream_.avail_in = input.size();
    stream_.next_out = reinterpret_cast<Bytef*>(output.data());
    stream_.avail_out = output.size();
    const int status = inflate(&stream_, Z_NO_FLUSH);
    input.remove_prefix(input.size() - stream_.avail_in);
    output = output.last(stream_.avail_out);
    between_frames = status == Z_STREAM_END;
    if (status == Z_OK || status == Z_STREAM_END || status == Z_BUF_ERROR) return {};
    return stream_.msg != nullptr ? stream_.msg : zError(status);
  }

 private:
  z_stream stream_{};
};

class Zstd : public ByteStream::Decoder {
 public:
  Zstd() {
    if (!context_) throw std::bad_alloc();
    ZSTD_DCtx_setParameter(context_.get(), ZSTD_d_windowLogMax, 31);  // As `zstd --long=31` needs.
  }

  std::string decode(std::string_view& input, std::span<char>& output) override {
    ZSTD_inBuffer from{input.data(), input.size(), 0};
    ZSTD_outBuffer to{output.data(), output.size(), 0};
    const size_t status = ZSTD_decompressStream(context_.get(), &to, &from);
    input.remove_prefix(from.pos);
    output = output.subspan(to.pos);
    between_frames = status == 0;
    return ZSTD_isError(status) != 0 ? ZSTD_getErrorName(status) : "";
  }

 private:
  std::unique_ptr<ZSTD_DCtx, size_t (*)(ZSTD_DCtx*)> context_{ZSTD_createDCtx(), ZSTD_freeDCtx};
};

bool starts_like_zstd(std::string_view head) {
  if (head.size() < 4) return false;
  const auto magic = number_at<uint32_t>(head, 0);
  return magic == ZSTD_MAGICNUMBER ||
         (magic & ZSTD_MAGIC_SKIPPABLE_MASK) == ZSTD_MAGIC_SKIPPABLE_START;
}

}  // namespace

ByteStream::ByteStream(const fs::path& path) : file_(path) {
  const std::string head = file_.read_up_to(0, 4);
  if (head.starts_with("\x1F\x8B")) decoder_ = std::make_unique<Gzip>();
  if (starts_like_zstd(head)) decoder_ = std::make_unique<Zstd>();
}

ByteStream::~ByteStream() = default;

int64_t ByteStream::read(std::string& out, int64_t count) {
  if (!decoder_) {
    const std::string bytes = file_.read_up_to(position_, count);
    out += bytes;
    position_ += std::ssize(bytes);
    return std::ssize(bytes);
  }
  out.resize(out.size() + count);
  std::span<char> room = std::span(out).last(count);
  while (!room.empty()) {
    if (unused_.empty()) {
      unused_ = block_ = file_.read_up_to(position_, kBlockBytes);
      position_ += std::ssize(block_);
    }
    const bool at_end = unused_.empty();
    if (at_end && decoder_->between_frames) break;
    const size_t before = room.size();
    const std::string complaint = decoder_->decode(unused_, room);
    if (!complaint.empty()) fail("{}: damaged compressed data: {}", file_.path(), complaint);
    if (at_end && room.size() == before && !decoder_->between_frames) {
      fail("{}: truncated: the compressed data stops after {} bytes", file_.path(), position_);
    }
  }
  out.resize(out.size() - room.size());
  return count - std::ssize(room);
}

std::string inflate_up_to(std::string_view packed, int64_t most, const fs::path& origin) {
  Gzip gzip(/*zlib_too=*/true);
  std::string bytes;
  while (std::ssize(bytes) < most && (!gzip.between_frames || packed.starts_with("\x1F\x8B"))) {
    const int64_t have = std::ssize(bytes);
    bytes.resize(std::min(most, have + kBlockBytes));
    std::span<char> room = std::span(bytes).subspan(have);
    const std::string complaint = gzip.decode(packed, room);
    if (!complaint.empty()) fail("{}: damaged compressed data: {}", origin, complaint);
    bytes.resize(bytes.size() - room.size());
    if (packed.empty() && !room.empty()) break;
  }
  return bytes;
}

}  // namespace phasor
