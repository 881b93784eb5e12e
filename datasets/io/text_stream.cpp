#include "datasets/io/text_stream.h"

#include <algorithm>

#include "platform/core/error.h"

namespace phasor {

TextStream::TextStream(const fs::path& path, int64_t begin, int64_t end)
    : path_(path), bytes_(path), decoder_(path), begin_(begin), left_(end - begin) {
  bytes_.seek(begin);
}

bool TextStream::can_be_cut(const fs::path& path) {
  ByteStream stream(path);
  std::string head;
  stream.read(head, 4);
  return !stream.compressed() && encoding_of(head).name == "UTF-8";
}

bool TextStream::read(std::string& text, int64_t count) {
  std::string block;
  left_ -= bytes_.read(block, std::min(count, left_));
  const bool is_last = std::ssize(block) < count;
  try {
    decoder_.decode(block, is_last, text);
  } catch (const UserError&) {
    // Only a reader that starts at the front can name the line.
    if (begin_ > 0) {
      for (TextStream whole(path_); whole.read(block, count);) block.clear();
    }
    throw;
  }
  return !is_last;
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

}  // namespace phasor
