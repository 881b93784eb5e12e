#include "datasets/text/readers/megatron_index.h"

#include <map>

#include "datasets/io/bytes.h"
#include "platform/core/error.h"

namespace phasor {
namespace {

// The magic and the version, a byte for the type, and the numbers of sequences and of documents.
// Then each sequence's length (int32), each one's byte offset, and each document's first sequence.
constexpr std::string_view kIndexMagic{"MMIDIDX\0\0\1\0\0\0\0\0\0\0", 17};
constexpr int64_t kIndexHeaderBytes = 34;

}  // namespace

std::optional<fs::path> MegatronIndex::beside(const fs::path& tokens) {
  for (const char* extension : {".idx", ".IDX"}) {
    fs::path path = fs::path(tokens).replace_extension(extension);
    if (std::error_code absent; fs::exists(path, absent)) return path;
  }
  return std::nullopt;
}

template <class T>
T MegatronIndex::number(int64_t offset) const {
  return number_at<T>(file_.read(offset, sizeof(T)), 0);
}

MegatronIndex::MegatronIndex(const fs::path& path) : file_(path) {
  if (file_.read_up_to(0, kIndexMagic.size()) != kIndexMagic)
    fail("{}: expected Megatron's index, which starts with MMIDIDX and version 1", path);
  const std::map<int, int64_t> widths{{1, 1}, {3, 2}, {4, 4}, {5, 8}, {8, 2}};
  const int type = number<uint8_t>(17);
  if (!widths.contains(type))
    fail("{}: expected tokens of uint8, int16, uint16, int32 or int64, found type {}", path, type);
  width_ = widths.at(type);
  is_signed_ = type != 1 && type != 8;
  sequences_ = number<int64_t>(18);
  documents_ = number<int64_t>(26);
  const int64_t room = file_.size() - kIndexHeaderBytes;
  if (sequences_ < 0 || documents_ < 0 || sequences_ > room / 12 ||
      documents_ > (room - (12 * sequences_)) / 8) {
    fail("{}: truncated: its header promises {} sequences and {} documents, but {} bytes follow",
         path, sequences_, documents_, room);
  }
  if (sequences_ == 0) return;
  tokens_ = start_of_sequence(sequences_ - 1) +
            number<uint32_t>(kIndexHeaderBytes + (4 * (sequences_ - 1)));
}

int64_t MegatronIndex::start_of_sequence(int64_t sequence) const {
  if (sequence == sequences_) return tokens_;
  const int64_t offset =
      sequence >= 0 && sequence < sequences_
          ? number<int64_t>(kIndexHeaderBytes + (4 * sequences_) + (8 * sequence))
          : -1;
  if (offset < 0 || offset > INT64_MAX / 2 || offset % width_ != 0)
    fail("{}: damaged: sequence {} does not start at a token", file_.path(), sequence);
  return offset / width_;
}

int64_t MegatronIndex::start_after(int64_t token) {
  while (next_document_ < documents_) {
    const int64_t start = start_of_sequence(
        number<int64_t>(kIndexHeaderBytes + (12 * sequences_) + (8 * next_document_++)));
    if (start < token || start > tokens_) {
      fail("{}: damaged: expected document {} to start at token {} to {}, found {}", file_.path(),
           next_document_, token, tokens_, start);
    }
    if (start > token) return start;
  }
  return tokens_;
}

}  // namespace phasor
