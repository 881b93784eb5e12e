#include "datasets/image/codecs/decoders.h"
#include "platform/core/error.h"

namespace phasor {
namespace {

using WholeDecoder = Image (*)(std::string_view);

/// Null for a JPEG, and for what is no image.
WholeDecoder whole_decoder(std::string_view bytes) {
  using namespace std::string_view_literals;
  if (is_png(bytes)) return decode_png;
  if (bytes.starts_with("GIF8")) return decode_gif;
  if (is_webp(bytes)) return decode_webp;
  if (bytes.starts_with("P5") || bytes.starts_with("P6")) return decode_pnm;
  if (bytes.starts_with("BM")) return decode_bmp;
  for (const std::string_view mark : {"II*\0"sv, "MM\0*"sv, "II+\0"sv, "MM\0+"sv}) {
    if (bytes.starts_with(mark)) return decode_tiff;
  }
  return nullptr;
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

bool starts_as_image(std::string_view head) {
  return is_jpeg(head) || whole_decoder(head) != nullptr;
}

Image decode_image(std::string_view bytes, const RegionChoice& choose) {
  if (is_jpeg(bytes)) return decode_jpeg(bytes, choose);
  const WholeDecoder decode = whole_decoder(bytes);
  if (decode == nullptr) {
    fail("expected JPEG, PNG, GIF, WebP, BMP, TIFF, PGM or PPM, found {}",
         bytes.empty() ? "an empty file" : "other bytes");
  }
  Image whole = decode(bytes);
  return choose ? whole.crop(choose(whole.size())) : std::move(whole);
}

}  // namespace phasor
