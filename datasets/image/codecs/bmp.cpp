#include <array>
#include <utility>
#include <vector>

#include "datasets/image/codecs/decoders.h"
#include "datasets/image/codecs/orientation.h"
#include "datasets/io/bytes.h"
#include "platform/core/error.h"

namespace phasor {
namespace {

constexpr size_t kBmpFileHeaderBytes = 14;

enum class BmpCoding : uint32_t { Plain, Runs8, Runs4, BitFields };

std::string_view bmp_part(std::string_view bytes, size_t at, size_t count) {
  if (at + count > bytes.size()) fail("a BMP that stops early");
  return bytes.substr(at, count);
}

template <class T>
T bmp_number(std::string_view bytes, size_t at) {
  return number_at<T>(bmp_part(bytes, at, sizeof(T)), 0);
}

/// The value of pixel `x` in a row with `bits` for each.
uint32_t bmp_value(std::string_view row, int64_t x, int64_t bits) {
  const size_t at = x * bits / 8;
  if (bits < 8)
    return (static_cast<uint8_t>(row[at]) >> (8 - bits - (x * bits % 8))) & ((1U << bits) - 1);
  uint32_t value = 0;
  for (int64_t i = 0; i < bits / 8; ++i)
    value |= uint32_t{static_cast<uint8_t>(row[at + i])} << (8 * i);
  return value;
}

struct BmpHeader {
  explicit BmpHeader(std::string_view bytes) {
    const size_t length = bmp_number<uint32_t>(bytes, kBmpFileHeaderBytes);
    const bool is_os2 = length == 12;
    if (!is_os2 && (length < 40 || length > 124))
      fail("a BMP with a header of {} bytes; expected 12, or 40 to 124", length);
    const int64_t height =
        is_os2 ? bmp_number<uint16_t>(bytes, 20) : bmp_number<int32_t>(bytes, 22);
    size = checked_size(std::abs(height),
                        is_os2 ? bmp_number<uint16_t>(bytes, 18) : bmp_number<int32_t>(bytes, 18));
    is_bottom_up = height > 0;
    bits = bmp_number<uint16_t>(bytes, is_os2 ? 24 : 28);
    if (!is_os2) coding = bmp_number<BmpCoding>(bytes, 30);
    if (std::ranges::count(std::array{1, 4, 8, 16, 24, 32}, bits) == 0 ||
        coding > BmpCoding::BitFields || (has_runs() && bits > 8)) {
      fail("a BMP of {} bits a pixel with compression {}, which is not read", bits,
           static_cast<uint32_t>(coding));
    }
    start = bmp_number<uint32_t>(bytes, 10);
    if (bits == 16) masks = {0x7C00, 0x3E0, 0x1F};
    if (coding == BmpCoding::BitFields && bmp_number<uint32_t>(bytes, 54) != 0)
      masks = bmp_number<decltype(masks)>(bytes, 54);
    if (bits > 8) return;
    const size_t stated = is_os2 ? 0 : bmp_number<uint32_t>(bytes, 46);
    entry_bytes = is_os2 ? 3 : 4;
    palette = bmp_part(bytes, kBmpFileHeaderBytes + length,
                       entry_bytes * (stated > 0 ? stated : size_t{1} << bits));
    if (start == kBmpFileHeaderBytes + length) start += palette.size();
  }

  bool has_runs() const { return coding == BmpCoding::Runs8 || coding == BmpCoding::Runs4; }

  /// Writes the colour that a pixel's value stands for. One beyond the palette is black.
  void paint(uint32_t value, uint8_t* pixel) const {
    for (size_t c = 0; c < 3; ++c) {
      if (bits > 8) {
        pixel[c] = masks[c] == 0 ? 0 : uint64_t{value & masks[c]} * 255 / masks[c];
      } else {
        const size_t at = (value * entry_bytes) + 2 - c;
        pixel[c] = at < palette.size() ? palette[at] : 0;
      }
    }
  }

  Extent size;
  bool is_bottom_up = true;
  int64_t bits = 0;
  BmpCoding coding = BmpCoding::Plain;
  size_t start = 0;
  std::array<uint32_t, 3> masks{0xFF0000, 0xFF00, 0xFF};
  std::string_view palette;
  size_t entry_bytes = 0;
};

Image bmp_rows(std::string_view bytes, const BmpHeader& header) {
  const auto [rows, columns] = header.size;
  const int64_t stride = ((columns * header.bits) + 31) / 32 * 4;
  const int64_t used = ((columns * header.bits) + 7) / 8;
  const std::string_view stored = bmp_part(bytes, header.start, ((rows - 1) * stride) + used);
  Image image(header.size);
  for (int64_t y = 0; y < rows; ++y) {
    const std::string_view row = stored.substr(y * stride);
    for (int64_t x = 0; x < columns; ++x)
      header.paint(bmp_value(row, x, header.bits), image.row(y) + (3 * x));
  }
  return image;
}

/// Each step is a count and a byte to repeat. After a count of 0, the byte ends the row (0) or the
/// image (1), announces a jump (2), or counts pixels that follow as they are.
Image bmp_runs(std::string_view bytes, const BmpHeader& header) {
  const int64_t bits = header.coding == BmpCoding::Runs4 ? 4 : 8;
  const Extent size = header.size;
  std::vector<uint8_t> values(size.area());
  size_t at = header.start;
  const auto take = [&](size_t count) {
    return bmp_part(bytes, std::exchange(at, at + count), count);
  };
  for (int64_t x = 0, y = 0; y < size.rows;) {
    const int64_t repeats = bmp_value(take(1), 0, 8);
    std::string_view data = take(1);
    const int64_t code = bmp_value(data, 0, 8);
    if (repeats == 0 && code == 1) break;
    if (repeats == 0 && code <= 2) {
      x = code == 0 ? 0 : x + bmp_value(take(1), 0, 8);
      y += code == 0 ? 1 : bmp_value(take(1), 0, 8);
      continue;
    }
    if (repeats == 0) data = take(((code * bits) + 15) / 16 * 2);
    for (int64_t i = 0; i < (repeats > 0 ? repeats : code) && x < size.columns; ++i)
      values[(y * size.columns) + x++] = bmp_value(data, repeats > 0 ? i % (8 / bits) : i, bits);
  }
  Image image(size);
  for (int64_t i = 0; i < size.area(); ++i) header.paint(values[i], image.row(0) + (3 * i));
  return image;
}

}  // namespace

Image decode_bmp(std::string_view bytes) {
  const BmpHeader header(bytes);
  return upright(header.has_runs() ? bmp_runs(bytes, header) : bmp_rows(bytes, header),
                 {.mirrors_y = header.is_bottom_up});
}

}  // namespace phasor
