#include "datasets/io/annotation_stream.h"

#include <utility>

#include "datasets/io/listing.h"
#include "platform/core/error.h"
#include "platform/core/text.h"

namespace phasor {
namespace {

constexpr int64_t kAnnotationReadBytes = int64_t{256} << 10;

}  // namespace

AnnotationStream::AnnotationStream(fs::path path, size_t max_bytes)
    : path_(std::move(path)), stream_(path_), max_bytes_(max_bytes) {
  peek();
  refuse_lfs_pointer(buffer_, path_);
  const std::optional<char> first = skip_spaces();
  is_list_ = first == '[';
  if (is_list_) {
    consume(1);
  } else if (first != '{') {
    fail("{}: expected a JSON list of records, or one record a line, found {}", path_,
         first ? fmt::format("{:?}", buffer_.substr(used_, 20)) : "an empty file");
  } else {
    const size_t bytes = line_bytes();
    is_line_each_ = trim(std::string_view(buffer_).substr(used_, bytes)) != "{";
  }
}

std::optional<char> AnnotationStream::peek(size_t ahead) {
  while (used_ + ahead >= buffer_.size()) {
    if (drained_) return std::nullopt;
    if (ahead > max_bytes_) {
      fail("{}:{}: record {}: expected its end within {}", path_, line_, records_ + 1,
           format_bytes(max_bytes_));
    }
    buffer_.erase(0, std::exchange(used_, 0));
    drained_ = !stream_.read(buffer_, kAnnotationReadBytes);
  }
  return buffer_[used_ + ahead];
}

void AnnotationStream::consume(size_t bytes) {
  for (const char byte : std::string_view(buffer_).substr(used_, bytes)) {
    if (byte == '\r' || (byte == '\n' && !after_return_)) ++line_;
    after_return_ = byte == '\r';
  }
  used_ += bytes;
}

std::optional<char> AnnotationStream::skip_spaces() {
  while (const std::optional<char> byte = peek()) {
    // DOS ends a file with 0x1A.
    if (std::string_view(" \t\r\n\x1A").find(*byte) == std::string_view::npos) return byte;
    consume(1);
  }
  return std::nullopt;
}

/// Moves past the comma. Returns false at the end of the list.
bool AnnotationStream::reach_item() {
  std::optional<char> byte = skip_spaces();
  if (records_ > 0 && byte == ',') {
    consume(1);
    byte = skip_spaces();
  } else if (records_ > 0 && byte && byte != ']') {
    fail("{}:{}: expected a comma or ] after record {}", path_, line_, records_);
  }
  if (!byte) fail("{}:{}: truncated: the list stops after record {}", path_, line_, records_);
  if (byte != ']') return true;
  consume(1);
  if (skip_spaces()) fail("{}:{}: expected nothing after the end of the list", path_, line_);
  is_list_ = false;
  return false;
}

size_t AnnotationStream::item_bytes() {
  int64_t depth = 0;
  bool in_string = false;
  for (size_t at = 0;; ++at) {
    const std::optional<char> byte = peek(at);
    if (!byte) {
      fail("{}:{}: record {} does not end: the file is truncated, or a quote or bracket is missing",
           path_, line_, records_ + 1);
    }
    if (byte == '"') {
      in_string = !in_string;
    } else if (in_string) {
      if (byte == '\\') ++at;
    } else if (is_list_ && depth == 0 && (byte == ',' || byte == ']')) {
      return at;
    } else if (byte == '{' || byte == '[') {
      ++depth;
    } else if ((byte == '}' || byte == ']') && --depth <= 0) {
      return at + 1;
    }
  }
}

size_t AnnotationStream::line_bytes() {
  size_t at = 0;
  while (const std::optional<char> byte = peek(at)) {
    if (byte == '\n' || byte == '\r' || (byte == '\x1A' && !peek(at + 1))) break;
    ++at;
  }
  return at;
}

std::optional<AnnotationText> AnnotationStream::next() {
  if (is_list_ ? !reach_item() : !skip_spaces()) return std::nullopt;
  const size_t bytes = is_line_each_ ? line_bytes() : item_bytes();
  const AnnotationText text{std::string_view(buffer_).substr(used_, bytes), line_, ++records_};
  consume(bytes);
  return text;
}

}  // namespace phasor
