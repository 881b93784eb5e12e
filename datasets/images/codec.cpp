#include "datasets/images/decoders.h"
#include "platform/core/error.h"

namespace phasor {
namespace {

Image decode_whole(std::string_view bytes) {
  if (bytes.starts_with("\x89PNG")) return decode_png(bytes);
  if (bytes.starts_with("GIF8")) return decode_gif(bytes);
  if (bytes.starts_with("RIFF") && bytes.size() >= 12 && bytes.substr(8, 4) == "WEBP")
    return decode_webp(bytes);
  if (bytes.starts_with("P5") || bytes.starts_with("P6")) return decode_pnm(bytes);
  const bool is_tiff = bytes.starts_with("II*") || bytes.starts_with(std::string_view("MM\0*", 4));
  fail("expected JPEG, PNG, GIF, WebP, PGM or PPM, found {}", bytes.empty() ? "an empty file"
                                                              : bytes.starts_with("BM") ? "BMP"
                                                              : is_tiff ? "TIFF"
                                                                        : "other bytes");
}

}  // namespace

Extent checked_size(int64_t rows, int64_t columns) {
  if (std::min(rows, columns) < 1 || std::max(rows, columns) > kMaxImageSide ||
      rows * columns > kMaxImagePixels) {
    fail(
        "claims to be {} pixels wide and {} high; expected sides of 1 to {}, and at most {} pixels",
        columns, rows, kMaxImageSide, kMaxImagePixels);
  }
  return {rows, columns};
}

Image decode_image(std::string_view bytes, const RegionChoice& choose) {
  if (bytes.starts_with("\xFF\xD8\xFF")) return decode_jpeg(bytes, choose);
  Image whole = decode_whole(bytes);
  return choose ? whole.crop(choose(whole.size())) : std::move(whole);
}

}  // namespace phasor
