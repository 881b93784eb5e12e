#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "platform/core/input_file.h"

namespace phasor {

/// A file's content from front to back. Gzip and zstd are recognised by their first bytes and
/// unpacked; damaged or truncated ones are a UserError.
class ByteStream {
 public:
  explicit ByteStream(const fs::path& path);
  ~ByteStream();

  bool compressed() const { return decoder_ != nullptr; }
  /// Appends up to `count` bytes to `out`, and fewer only at the end. Returns how many.
  int64_t read(std::string& out, int64_t count);
  /// How many bytes of the file itself have been used.
  int64_t position() const { return position_; }
  /// Only for a file that is not compressed.
  void seek(int64_t position) { position_ = position; }

  class Decoder;

 private:
  InputFile file_;
  int64_t position_ = 0;
  std::unique_ptr<Decoder> decoder_;
  std::string block_;
  std::string_view unused_;  // The end of `block_`.
};

/// Unpacks zlib or gzip data until it ends, is cut off, or has given `most` bytes. Memory grows
/// with the result, not with `most`. Damaged data is a UserError.
std::string inflate_up_to(std::string_view packed, int64_t most, const fs::path& origin);

}  // namespace phasor
