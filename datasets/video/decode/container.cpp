#include <bit>

#include "datasets/image/codecs/codec.h"
#include "datasets/io/bytes.h"
#include "datasets/video/decode/sources.h"
#include "platform/core/error.h"

namespace phasor {
namespace {

constexpr int64_t kMostBoxes = 1 << 20;

bool is_riff(std::string_view head, std::string_view form) {
  return head.size() >= 12 && head.starts_with("RIFF") && head.substr(8).starts_with(form);
}

void require_bytes(const InputFile& file, int64_t offset, uint64_t bytes) {
  if (offset <= file.size() && bytes <= static_cast<uint64_t>(file.size() - offset)) return;
  fail("truncated: expected {} bytes, as its header says, found {}", offset + bytes, file.size());
}

/// An AVI file of over 1 GiB is several RIFF chunks in a row.
void check_avi(const InputFile& file) {
  int64_t offset = 0;
  for (std::string head; is_riff(head = file.read_up_to(offset, 12), "AVI");) {
    const auto bytes = number_at<uint32_t>(head, 1);
    if (bytes == UINT32_MAX) return;  // Written to a pipe.
    // Some writers count the chunk's own 8 bytes of header.
    require_bytes(file, offset, bytes);
    offset += int64_t{8} + bytes + (bytes % 2);
  }
}

void check_mp4(const InputFile& file) {
  int64_t offset = 0;
  for (int64_t boxes = 0; boxes < kMostBoxes && offset + 16 <= file.size(); ++boxes) {
    const std::string head = file.read(offset, 16);
    uint64_t bytes = big_endian(head.substr(0, 4));
    if (bytes == 1) bytes = big_endian(head.substr(8));
    const std::string type = head.substr(4, 4);
    if (type == "mdat" || type == "moov" || type == "moof") require_bytes(file, offset, bytes);
    // Cameras append bytes that are no box.
    if (bytes < 8 || bytes > static_cast<uint64_t>(file.size() - offset)) return;
    offset += static_cast<int64_t>(bytes);
  }
}

/// The header and then the segment each have 4 bytes of id, and a size of 1 to 8 bytes.
void check_matroska(const InputFile& file) {
  int64_t offset = 0;
  for (const std::string_view id : {"\x1A\x45\xDF\xA3", "\x18\x53\x80\x67"}) {
    const std::string head = file.read_up_to(offset, 12);
    if (head.size() < 12 || !head.starts_with(id) || head[4] == 0) return;
    const int width = std::countl_zero(static_cast<uint8_t>(head[4])) + 1;
    const uint64_t unknown = (uint64_t{1} << (7 * width)) - 1;
    const uint64_t bytes = big_endian(head.substr(4, width)) & unknown;
    if (bytes == unknown) return;
    require_bytes(file, offset + 4 + width, bytes);
    offset += 4 + width + static_cast<int64_t>(bytes);
  }
}

}  // namespace

bool is_image_file(const InputFile& file, bool gif_too) {
  const std::string head = file.read_up_to(0, 12);
  return starts_as_image(head) && (gif_too || !head.starts_with("GIF8"));
}

bool ends_in_zeros(const InputFile& file) {
  constexpr int64_t kTailBytes = 512;
  return file.size() >= kTailBytes &&
         file.read(file.size() - kTailBytes, kTailBytes).find_first_not_of('\0') ==
             std::string::npos;
}

void check_container(const InputFile& file) {
  const std::string head = file.read_up_to(0, 32);
  if (head.empty()) fail("expected a video, found an empty file");
  if (head.starts_with("#EXTM3U") || head.starts_with("ffconcat")) {
    fail("expected a video, found a playlist; name the video file itself");
  }
  if (head.starts_with("version https://git-lfs")) {
    fail("expected a video, found a Git LFS pointer; run `git lfs pull`");
  }
  check_avi(file);
  check_matroska(file);
  if (head.find("ftyp") == 4 || head.find("moov") == 4) check_mp4(file);
}

}  // namespace phasor
