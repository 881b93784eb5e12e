#include "datasets/io/inflate.h"

#define ZLIB_CONST
#include <zlib.h>

#include <algorithm>
#include <memory>

#include "datasets/io/bytes.h"
#include "platform/core/error.h"

namespace phasor {

std::string inflate_up_to(std::string_view packed, int64_t most, const fs::path& origin) {
  constexpr int64_t kStep = int64_t{1} << 20;
  constexpr int kEitherHeader = 32;
  z_stream stream{};
  if (inflateInit2(&stream, MAX_WBITS + kEitherHeader) != Z_OK) throw std::bad_alloc();
  const std::unique_ptr<z_stream, int (*)(z_stream*)> owner(&stream, inflateEnd);
  std::string bytes;
  while (std::ssize(bytes) < most) {
    const int64_t have = std::ssize(bytes);
    const int64_t offered = std::min(std::ssize(packed), kStep);
    bytes.resize(std::min(most, have + kStep));
    stream.next_in = unsigned_data(packed);
    stream.avail_in = offered;
    stream.next_out = reinterpret_cast<Bytef*>(&bytes[have]);
    stream.avail_out = bytes.size() - have;
    const int status = inflate(&stream, Z_NO_FLUSH);
    packed.remove_prefix(offered - stream.avail_in);
    bytes.resize(bytes.size() - stream.avail_out);
    if (status == Z_STREAM_END && packed.starts_with("\x1F\x8B")) {
      inflateReset(&stream);
    } else if (status == Z_STREAM_END || status == Z_BUF_ERROR) {
      break;
    } else if (status != Z_OK) {
      fail("{}: damaged compressed data: {}", origin,
           stream.msg != nullptr ? stream.msg : zError(status));
    }
  }
  return bytes;
}

}  // namespace phasor
