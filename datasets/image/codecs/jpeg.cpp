#include <array>
#include <cstdio>
#include <vector>

#include "datasets/image/codecs/decoders.h"
#include "datasets/io/bytes.h"
#include "platform/core/error.h"

// They need <cstdio>, and the second needs the first.
// clang-format off
#include <jpeglib.h>
#include <jerror.h>
// clang-format on

namespace phasor {
namespace {

// Each scan of a progressive file passes over the whole image.
constexpr int kMostScans = 500;
// Chroma is interpolated from its neighbours, so the outermost columns of a crop are not exact.
constexpr int64_t kCropMargin = 4;

[[noreturn]] void refuse_jpeg(j_common_ptr state) {
  std::array<char, JMSG_LENGTH_MAX> message{};
  state->err->format_message(state, message.data());
  fail("a damaged JPEG: {}", message.data());
}

/// Owns a jpeg_compress_struct or a jpeg_decompress_struct, whose errors become exceptions.
template <class State>
struct Jpeg : State {
  Jpeg() : State() {
    this->err = jpeg_std_error(&errors);
    errors.error_exit = refuse_jpeg;
    // Like Pillow, ignore every warning except that of a truncated file.
    errors.emit_message = [](j_common_ptr state, int /*level*/) {
      if (state->err->msg_code == JWRN_JPEG_EOF) refuse_jpeg(state);
    };
  }
  Jpeg(const Jpeg&) = delete;
  Jpeg& operator=(const Jpeg&) = delete;
  ~Jpeg() { jpeg_destroy(reinterpret_cast<j_common_ptr>(static_cast<State*>(this))); }

  jpeg_error_mgr errors{};
};

/// Adobe's programs, which write nearly all CMYK JPEGs, store each channel inverted.
void cmyk_to_rgb(const uint8_t* cmyk, int64_t pixels, uint8_t* rgb) {
  for (int64_t x = 0; x < pixels; ++x) {
    const int light = cmyk[(4 * x) + 3];
    for (int c = 0; c < 3; ++c)
      rgb[(3 * x) + c] = static_cast<uint8_t>(((cmyk[(4 * x) + c] * light) + 127) / 255);
  }
}

}  // namespace

Image decode_jpeg(std::string_view bytes, const RegionChoice& choose) {
  jpeg_progress_mgr progress{.progress_monitor = [](j_common_ptr state) {
    if (reinterpret_cast<j_decompress_ptr>(state)->input_scan_number > kMostScans)
      fail("a JPEG of more than {} scans", kMostScans);
  }};
  Jpeg<jpeg_decompress_struct> jpeg;
  jpeg_create_decompress(&jpeg);
  jpeg.progress = &progress;
  jpeg_mem_src(&jpeg, unsigned_data(bytes), bytes.size());
  jpeg_read_header(&jpeg, TRUE);
  const Extent size = checked_size(jpeg.image_height, jpeg.image_width);
  const Region region = choose ? choose(size) : Region{0, 0, size};
  const bool is_cmyk = jpeg.num_components == 4;
  jpeg.out_color_space = is_cmyk ? JCS_CMYK : JCS_RGB;
  jpeg_start_decompress(&jpeg);

  auto first = static_cast<JDIMENSION>(std::max<int64_t>(0, region.left - kCropMargin));
  auto columns =
      static_cast<JDIMENSION>(std::min(size.columns, region.right() + kCropMargin) - first);
  if (columns < size.columns) jpeg_crop_scanline(&jpeg, &first, &columns);
  if (region.top > 0) jpeg_skip_scanlines(&jpeg, region.top);
  std::vector<uint8_t> line(size.columns * jpeg.output_components);
  const uint8_t* wanted = line.data() + ((region.left - first) * jpeg.output_components);
  Image image(region.size);
  for (int64_t y = 0; y < region.size.rows; ++y) {
    uint8_t* target = line.data();
    jpeg_read_scanlines(&jpeg, &target, 1);
    if (is_cmyk) {
      cmyk_to_rgb(wanted, region.size.columns, image.row(y));
    } else {
      std::copy_n(wanted, image.row_bytes(), image.row(y));
    }
  }
  return image;
}

std::string encode_jpeg(const Image& image, int quality) {
  // Room for the least compressible image, so that the library never allocates in its place.
  std::string bytes((image.size().in_tiles({16, 16}).area() * 256 * 6) + 2048, '\0');
  auto* buffer = reinterpret_cast<unsigned char*>(bytes.data());
  unsigned long size = bytes.size();
  Jpeg<jpeg_compress_struct> jpeg;
  jpeg_create_compress(&jpeg);
  jpeg_mem_dest(&jpeg, &buffer, &size);
  jpeg.image_height = image.size().rows;
  jpeg.image_width = image.size().columns;
  jpeg.input_components = 3;
  jpeg.in_color_space = JCS_RGB;
  jpeg_set_defaults(&jpeg);
  jpeg_set_quality(&jpeg, quality, TRUE);
  jpeg_start_compress(&jpeg, TRUE);
  for (int64_t y = 0; y < image.size().rows; ++y) {
    auto* row = const_cast<uint8_t*>(image.row(y));
    jpeg_write_scanlines(&jpeg, &row, 1);
  }
  jpeg_finish_compress(&jpeg);
  return bytes.substr(0, size);
}

}  // namespace phasor
