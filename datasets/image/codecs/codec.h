#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "datasets/image/image.h"

/// Encoded images. Each function is thread-safe.
namespace phasor {

inline constexpr int64_t kMaxImagePixels = int64_t{1} << 27;
inline constexpr int64_t kMaxImageSide = 65535;
inline constexpr int64_t kMaxImageBytes = int64_t{256} << 20;

/// Takes an image's size, and says which part of it is wanted.
using RegionChoice = std::function<Region(Extent)>;

/// Whether the first 12 bytes of a file are those of a format that `decode_image` reads.
bool starts_as_image(std::string_view head);

/// Decodes JPEG, PNG, GIF, WebP, BMP, TIFF or binary PGM and PPM, as the first bytes say, to the
/// pixels of Pillow's `convert("RGB")`: only a TIFF's orientation applies. Of a JPEG it decodes
/// little more than the chosen part. A failure is a UserError that gives the reason but no name.
Image decode_image(std::string_view bytes, const RegionChoice& choose = {});

/// Pillow and `decode_image` cut a PNG's 16-bit grey off at 255, which leaves most such pictures
/// white. A file with larger values becomes one of their high bytes, as a TIFF's do in decoding.
std::string unclipped_grey(std::string bytes);

/// A number for each pixel, row by row.
struct Mask {
  Extent size;
  std::vector<uint16_t> labels;
};

/// Decodes a PNG's grey values or palette indices as they are stored, or its colours if they are
/// all grey. It fails as `decode_image` does.
Mask decode_mask(std::string_view bytes);
/// A grey PNG of 8 bits.
std::string encode_mask(const Mask& mask);

std::string encode_jpeg(const Image& image, int quality);
std::string encode_png(const Image& image);
/// Binary PGM for one channel, PPM for three.
std::string encode_pnm(std::string_view pixels, Extent size, int channels);

}  // namespace phasor
