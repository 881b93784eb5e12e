#pragma once

#include <string>
#include <string_view>

#include "datasets/image/codecs/codec.h"

/// From pixels as a camera stores them to the picture that a viewer shows.
namespace phasor {

/// Rows and columns are swapped first, and the result is then mirrored.
struct Orientation {
  bool swapped = false;
  bool mirrors_x = false;
  bool mirrors_y = false;

  /// By the number that EXIF and TIFF give it, from 1 to 8. Any other changes nothing.
  static Orientation numbered(size_t number);

  bool is_upright() const { return !swapped && !mirrors_x && !mirrors_y; }
  Extent applied_to(Extent size) const { return swapped ? Extent{size.columns, size.rows} : size; }
};

/// What the EXIF data of a JPEG, PNG or WebP file says. Missing or damaged data changes nothing.
Orientation exif_orientation(std::string_view bytes);

/// Takes RGB pixels of the stored `size`, whose rows lie `row_bytes` apart.
Image upright(const uint8_t* pixels, Extent size, int64_t row_bytes, Orientation orientation);
Image upright(Image image, Orientation orientation);
Mask upright(const Mask& mask, Orientation orientation);

/// `decode_image` of what a viewer shows: upright, and with `unclipped_grey`.
Image decode_upright(std::string_view bytes);

/// A file for which `decode_image` gives what a viewer shows. Most stay as they are. A JPEG that
/// must be rotated is encoded again at a quality of 95, and any other becomes a PNG.
std::string upright_file(std::string bytes);

}  // namespace phasor
