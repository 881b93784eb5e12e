#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "datasets/io/text_stream.h"

namespace phasor {

inline constexpr size_t kMaxAnnotationBytes = size_t{16} << 20;

/// One record's JSON, which has not been parsed.
struct AnnotationText {
  std::string_view json;
  /// In the file, from 1.
  int64_t line = 0;
  int64_t number = 0;
};

/// Cuts a JSON list, or a file of one record after another, into its records. It holds one at a
/// time, of at most `max_bytes`. The file may be compressed with gzip or zstd.
class AnnotationStream {
 public:
  explicit AnnotationStream(fs::path path, size_t max_bytes = kMaxAnnotationBytes);

  /// Valid until the next call. A list that is cut off or falls apart is a UserError.
  std::optional<AnnotationText> next();
  /// How many bytes of the file have been used.
  int64_t progress() const { return stream_.progress(); }

 private:
  std::optional<char> peek(size_t ahead = 0);
  void consume(size_t bytes);
  /// Returns the byte after them.
  std::optional<char> skip_spaces();
  bool reach_item();
  size_t item_bytes();
  size_t line_bytes();

  fs::path path_;
  TextStream stream_;
  size_t max_bytes_;
  std::string buffer_;
  size_t used_ = 0;
  bool drained_ = false;
  bool is_list_ = false;
  bool is_line_each_ = false;
  bool after_return_ = false;
  int64_t line_ = 1;
  int64_t records_ = 0;
};

}  // namespace phasor
