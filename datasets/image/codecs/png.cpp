#include <png.h>

#include <vector>

#include "datasets/image/codecs/decoders.h"
#include "platform/core/error.h"

namespace phasor {
namespace {

struct PngReader {
  explicit PngReader(std::string_view bytes)
      : rest(bytes),
        png(png_create_read_struct(
            PNG_LIBPNG_VER_STRING, nullptr,
            [](png_structp, const char* message) { fail("a damaged PNG: {}", message); },
            [](png_structp, const char*) {})),
        info(png_create_info_struct(png)) {
    if (info == nullptr) throw std::bad_alloc();
    png_set_read_fn(png, &rest, [](png_structp reader, png_bytep into, size_t count) {
      auto& left = *static_cast<std::string_view*>(png_get_io_ptr(reader));
      if (left.size() < count) fail("a damaged PNG: it stops early");
      left.remove_prefix(left.copy(reinterpret_cast<char*>(into), count));
    });
  }
  PngReader(const PngReader&) = delete;
  PngReader& operator=(const PngReader&) = delete;
  ~PngReader() { png_destroy_read_struct(&png, &info, nullptr); }

  Extent read_header() const {
    png_set_user_limits(png, PNG_UINT_31_MAX, PNG_UINT_31_MAX);  // Ours give the better message.
    // Text, gamma and the like.
    png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_NEVER, nullptr, -1);
    png_read_info(png, info);
    return checked_size(png_get_image_height(png, info), png_get_image_width(png, info));
  }

  std::string_view rest;
  png_structp png;
  png_infop info;
};

/// Pillow cuts 16-bit grey off at 255, where it keeps the high byte of 16-bit colour. Takes a row
/// that starts with such values.
void clip_grey16(uint8_t* row, int64_t columns) {
  for (int64_t x = columns - 1; x >= 0; --x) {
    const uint8_t grey = row[2 * x] > 0 ? 255 : row[(2 * x) + 1];
    std::fill_n(row + (3 * x), 3, grey);
  }
}

std::string png_of(const uint8_t* pixels, Extent extent, png_uint_32 format) {
  png_image png{.version = PNG_IMAGE_VERSION,
                .width = static_cast<png_uint_32>(extent.columns),
                .height = static_cast<png_uint_32>(extent.rows),
                .format = format};
  png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(png);
  std::string bytes(size, '\0');
  if (png_image_write_to_memory(&png, bytes.data(), &size, 0, pixels, 0, nullptr) == 0) {
    throw std::runtime_error(fmt::format("cannot make a PNG: {}", png.message));
  }
  return bytes.substr(0, size);
}

}  // namespace

Image decode_png(std::string_view bytes) {
  PngReader reader(bytes);
  png_structp png = reader.png;
  Image image(reader.read_header());
  const bool is_grey16 = png_get_color_type(png, reader.info) == PNG_COLOR_TYPE_GRAY &&
                         png_get_bit_depth(png, reader.info) == 16;
  if (!is_grey16) {
    png_set_expand(png);
    png_set_strip_16(png);
    png_set_strip_alpha(png);
    png_set_gray_to_rgb(png);
  }
  const int passes = png_set_interlace_handling(png);
  png_read_update_info(png, reader.info);
  if (std::cmp_greater(png_get_rowbytes(png, reader.info), image.row_bytes()))
    fail("a PNG of an unknown kind");
  for (int pass = 0; pass < passes; ++pass) {
    for (int64_t y = 0; y < image.size().rows; ++y) png_read_row(png, image.row(y), nullptr);
  }
  for (int64_t y = 0; is_grey16 && y < image.size().rows; ++y)
    clip_grey16(image.row(y), image.size().columns);
  return image;
}

Mask decode_mask(std::string_view bytes) {
  if (!is_png(bytes)) fail("expected a PNG, which keeps labels exact");
  PngReader reader(bytes);
  png_structp png = reader.png;
  Mask mask{reader.read_header()};
  png_set_packing(png);
  png_set_strip_alpha(png);
  const int passes = png_set_interlace_handling(png);
  png_read_update_info(png, reader.info);
  const size_t row_bytes = png_get_rowbytes(png, reader.info);
  std::vector<uint8_t> stored(row_bytes * mask.size.rows);
  for (int pass = 0; pass < passes; ++pass) {
    for (int64_t y = 0; y < mask.size.rows; ++y) png_read_row(png, &stored[y * row_bytes], nullptr);
  }
  const size_t channels = png_get_channels(png, reader.info);
  const bool is_deep = png_get_bit_depth(png, reader.info) == 16;
  const auto value = [&](size_t i) {
    return static_cast<uint16_t>(is_deep ? (stored[2 * i] << 8) | stored[(2 * i) + 1] : stored[i]);
  };
  mask.labels.resize(mask.size.area());
  for (size_t i = 0; i < mask.labels.size(); ++i) {
    mask.labels[i] = value(i * channels);
    if (channels == 3 &&
        (value((3 * i) + 1) != mask.labels[i] || value((3 * i) + 2) != mask.labels[i]))
      fail("expected labels as grey values or palette indices, found colours");
  }
  return mask;
}

std::string unclipped_grey(std::string bytes) {
  constexpr size_t kDepthAndColour = 24;  // In the header, which comes first.
  if (!is_png(bytes) || bytes.size() < kDepthAndColour + 2 || bytes[kDepthAndColour] != 16 ||
      bytes[kDepthAndColour + 1] != PNG_COLOR_TYPE_GRAY)
    return bytes;
  Mask greys = decode_mask(bytes);
  if (std::ranges::max(greys.labels) <= 255) return bytes;
  for (uint16_t& grey : greys.labels) grey >>= 8;
  return encode_mask(greys);
}

std::string encode_png(const Image& image) {
  return png_of(image.row(0), image.size(), PNG_FORMAT_RGB);
}

std::string encode_mask(const Mask& mask) {
  const std::vector<uint8_t> greys(mask.labels.begin(), mask.labels.end());
  return png_of(greys.data(), mask.size, PNG_FORMAT_GRAY);
}

}  // namespace phasor
