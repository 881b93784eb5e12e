#pragma once

#include <string>
#include <vector>

#include "datasets/image/codecs/codec.h"
#include "datasets/io/bytes.h"

/// Image files written byte by byte, as their specifications lay them out.
namespace phasor::test {

/// With a header of 40 bytes. `table` is its palette or its masks.
inline std::string bmp_file(int32_t width, int32_t height, int32_t bits, int32_t compression,
                            const std::string& table, const std::string& pixels) {
  const auto start = static_cast<int32_t>(54 + table.size());
  const auto colours = static_cast<int32_t>(bits > 8 ? 0 : table.size() / 4);
  const std::vector<int32_t> header{0,           0, start, 40, width,   height, 1 + (bits << 16),
                                    compression, 0, 0,     0,  colours, 0};
  return "BM" + std::string(bytes_of(header)) + table + pixels;
}

/// Grey and uncompressed, in one strip.
inline std::string tiff_file(uint32_t width, uint32_t height, uint32_t bits, uint32_t orientation,
                             const std::string& pixels) {
  const std::vector<std::pair<uint32_t, uint32_t>> tags{
      {256, width}, {257, height},      {258, bits},   {262, 1},
      {273, 110},   {274, orientation}, {278, height}, {279, static_cast<uint32_t>(pixels.size())}};
  std::string file("II*\0\x08\0\0\0\x08\0", 10);
  for (const auto& [tag, value] : tags)
    file += bytes_of(std::vector<uint32_t>{tag + (4 << 16), 1, value});
  return file + std::string(4, '\0') + pixels;
}

/// A JPEG whose EXIF data has one entry, the orientation.
inline std::string photo_file(const Image& stored, char orientation, bool is_big_endian = false) {
  using namespace std::string_literals;
  const std::string exif =
      is_big_endian ? "MM\0*\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0"s + orientation + "\0\0"s
                    : "II*\0\x08\0\0\0\x01\0\x12\x01\x03\0\x01\0\0\0"s + orientation + "\0\0\0"s;
  return encode_jpeg(stored, 95).insert(20, "\xFF\xE1\0\x1E"s + "Exif\0\0"s + exif);
}

}  // namespace phasor::test
