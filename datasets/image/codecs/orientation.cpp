#include "datasets/image/codecs/orientation.h"

#include <algorithm>
#include <cstdint>

#include "datasets/image/codecs/decoders.h"

namespace phasor {
namespace {

constexpr std::string_view kExifMark("Exif\0\0", 6);
constexpr int kUprightQuality = 95;

/// Bytes past the end count as 0.
size_t exif_number(std::string_view bytes, size_t at, size_t width, bool is_big_endian) {
  size_t number = 0;
  for (size_t i = 0; i < width; ++i) {
    const size_t place = at + (is_big_endian ? i : width - 1 - i);
    number = (number << 8) | (place < bytes.size() ? static_cast<uint8_t>(bytes[place]) : 0);
  }
  return number;
}

/// Looks through the segments before the first scan: a marker, and a length that counts itself.
std::string_view jpeg_exif(std::string_view bytes) {
  for (bytes.remove_prefix(2); bytes.size() > 4 && bytes[0] == '\xFF' && bytes[1] != '\xDA';) {
    const size_t length = std::clamp<size_t>(exif_number(bytes, 2, 2, true), 2, bytes.size() - 2);
    const std::string_view body = bytes.substr(4, length - 2);
    if (bytes[1] == '\xE1' && body.starts_with(kExifMark)) return body;
    bytes.remove_prefix(2 + length);
  }
  return {};
}

/// A PNG's chunk is a length, a name, data and a checksum. A WebP's is a name, a length and data,
/// filled up to an even size.
std::string_view exif_chunk(std::string_view bytes, bool is_png) {
  for (size_t at = is_png ? 8 : 12; at + 8 <= bytes.size();) {
    const size_t length = exif_number(bytes, is_png ? at : at + 4, 4, is_png);
    if (bytes.substr(is_png ? at + 4 : at, 4) == (is_png ? "eXIf" : "EXIF"))
      return bytes.substr(at + 8, length);
    at += 8 + length + (is_png ? 4 : length % 2);
  }
  return {};
}

/// `size` is that of `to`. A pixel has `Channels` values, and the rows of `from` lie `stride`
/// apart.
template <int64_t Channels, class T>
void copy_upright(const T* from, int64_t stride, Orientation orientation, Extent size, T* to) {
  const int64_t step_x = orientation.swapped ? stride : Channels;
  const int64_t step_y = orientation.swapped ? Channels : stride;
  for (int64_t y = 0; y < size.rows; ++y) {
    const T* line = from + ((orientation.mirrors_y ? size.rows - 1 - y : y) * step_y);
    for (int64_t x = 0; x < size.columns; ++x) {
      const T* pixel = line + ((orientation.mirrors_x ? size.columns - 1 - x : x) * step_x);
      to = std::copy_n(pixel, Channels, to);
    }
  }
}

}  // namespace

Orientation Orientation::numbered(size_t number) {
  if (number < 1 || number > 8) return {};
  const size_t corner = (number - 1) % 4;  // Clockwise from the upper left.
  return {number > 4, corner == 1 || corner == 2, corner >= 2};
}

Orientation exif_orientation(std::string_view bytes) {
  constexpr size_t kOrientationTag = 0x112;
  constexpr size_t kEntryBytes = 12;
  std::string_view exif;
  if (is_jpeg(bytes)) exif = jpeg_exif(bytes);
  if (is_png(bytes) || is_webp(bytes)) exif = exif_chunk(bytes, is_png(bytes));
  if (exif.starts_with(kExifMark)) exif.remove_prefix(kExifMark.size());
  const auto number = [&](size_t at, size_t width) {
    return exif_number(exif, at, width, exif.starts_with("MM"));
  };
  const size_t directory = number(4, 4);
  for (size_t i = 0; i < number(directory, 2); ++i) {
    const size_t entry = directory + 2 + (i * kEntryBytes);
    if (number(entry, 2) != kOrientationTag) continue;
    const bool is_long = number(entry + 2, 2) == 4;
    return Orientation::numbered(number(entry + 8, is_long ? 4 : 2));
  }
  return {};
}

Image upright(const uint8_t* pixels, Extent size, int64_t row_bytes, Orientation orientation) {
  Image image(orientation.applied_to(size));
  copy_upright<3>(pixels, row_bytes, orientation, image.size(), image.row(0));
  return image;
}

Image upright(Image image, Orientation orientation) {
  if (orientation.is_upright()) return image;
  return upright(image.row(0), image.size(), image.row_bytes(), orientation);
}

Mask upright(const Mask& mask, Orientation orientation) {
  Mask result{orientation.applied_to(mask.size), mask.labels};
  copy_upright<1>(mask.labels.data(), mask.size.columns, orientation, result.size,
                  result.labels.data());
  return result;
}

Image decode_upright(std::string_view bytes) {
  return upright(decode_image(unclipped_grey(std::string(bytes))), exif_orientation(bytes));
}

std::string upright_file(std::string bytes) {
  if (exif_orientation(bytes).is_upright()) return unclipped_grey(std::move(bytes));
  const Image image = decode_upright(bytes);
  return is_jpeg(bytes) ? encode_jpeg(image, kUprightQuality) : encode_png(image);
}

}  // namespace phasor
