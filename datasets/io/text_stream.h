#pragma once

#include <cstdint>
#include <string>

#include "datasets/io/byte_stream.h"
#include "platform/core/unicode.h"

namespace phasor {

/// The text of a file from front to back, unpacked and decoded.
class TextStream {
 public:
  /// Reads the bytes [begin, end), which must be whole lines of a file that `can_be_cut`.
  explicit TextStream(const fs::path& path, int64_t begin = 0, int64_t end = INT64_MAX);

  /// Whether a reader can start at any line: the file is UTF-8, and not compressed.
  static bool can_be_cut(const fs::path& path);

  /// Appends the text in the next `count` bytes, which are at least 4. Returns whether there may
  /// be more.
  bool read(std::string& text, int64_t count);
  /// How many bytes of the file itself have been used.
  int64_t progress() const { return bytes_.position() - begin_; }

 private:
  fs::path path_;
  ByteStream bytes_;
  TextDecoder decoder_;
  int64_t begin_;
  int64_t left_;
};

/// Turns CRLF and CR into LF.
void unify_line_ends(std::string& text);

}  // namespace phasor
