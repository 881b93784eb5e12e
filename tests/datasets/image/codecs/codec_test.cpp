#include "datasets/image/codecs/codec.h"

#include <zlib.h>

#include <catch2/catch_test_macros.hpp>

#include "datasets/image/augment/colour_ops.h"
#include "datasets/image/augment/distortions.h"
#include "datasets/image/codecs/orientation.h"
#include "datasets/io/bytes.h"
#include "platform/device/device.h"
#include "platform/device/kernel/cpu.h"
#include "tests/datasets/image/sample_pictures.h"
#include "tests/support/refusal.h"

namespace phasor::test {
namespace {

using namespace std::string_literals;

Image speckled(Extent size) {
  Image image(size);
  uint64_t index = 0;
  for (uint8_t& value : image.bytes()) value = static_cast<uint8_t>(RandomKey(1).bits(index++));
  return image;
}

std::string big_endian(uint32_t number, int bytes) {
  std::string text;
  while (bytes-- > 0) text += static_cast<char>(number >> (8 * bytes));
  return text;
}

std::string pixels_of(const Image& image) { return std::string(bytes_of(image.bytes())); }

/// One channel of the image, with a slash after each row.
std::string rows_of(const Image& image) {
  std::string text;
  for (int64_t y = 0; y < image.size().rows; ++y) {
    for (int64_t x = 0; x < image.size().columns; ++x)
      text += static_cast<char>(image.row(y)[3 * x]);
    text += '/';
  }
  return text;
}

const std::string kOnePixelGif =
    "GIF89a\1\0\1\0\x80\0\0\1\2\3\4\5\6,\0\0\0\0\1\0\1\0\0\2\2\x44\1\0;"s;

}  // namespace

TEST_CASE("an image that claims enormous dimensions is refused before anything is allocated",
          "[images]") {
  std::string jpeg = encode_jpeg(speckled({8, 8}), 90);
  jpeg.replace(jpeg.find("\xFF\xC0") + 5, 4, big_endian(65000, 2) + big_endian(65000, 2));
  std::string png = encode_png(speckled({8, 8}));
  png.replace(16, 8, big_endian(2'000'000'000, 4) + big_endian(2'000'000'000, 4));
  png.replace(29, 4, big_endian(crc32(0, unsigned_data(png) + 12, 17), 4));
  std::string gif = kOnePixelGif;
  gif.replace(6, 4, 4, '\xFF');
  // A lossless picture of 16,384 pixels a side.
  const std::string webp = "RIFF\x16\0\0\0WEBPVP8L\x0A\0\0\0\x2F\xFF\xFF\xFF\x0F\0\0\0\0\0"s;
  reset_peak_memory(at::kCPU);
  const uint64_t before = peak_memory_bytes(at::kCPU);
  for (const std::string& bytes :
       {jpeg, png, gif, webp, "P6 99999999999 99999999999 255 x"s, "P5 0 7 255 "s,
        bmp_file(60000, -60000, 24, 0, "", ""), tiff_file(60000, 60000, 8, 1, "x")}) {
    REQUIRE_REFUSED(decode_image(bytes), "claims to be");
  }
  CHECK(peak_memory_bytes(at::kCPU) - before < uint64_t{64} << 20);
}

TEST_CASE("a truncated or damaged image is refused or decoded, and nothing worse", "[images]") {
  const Image image = speckled({19, 23});
  const std::string ppm = encode_pnm(bytes_of(image.bytes()), image.size(), 3);
  for (const std::string& whole : {encode_jpeg(image, 90), encode_png(image), kOnePixelGif, ppm,
                                   bmp_file(4, 9, 24, 0, "", std::string(108, 1)),
                                   tiff_file(9, 9, 8, 1, std::string(81, 1))}) {
    CHECK(refusal_of([&] { decode_image(whole); }) == "(nothing was refused)");
    for (size_t kept = 0; kept < whole.size() * 3 / 4; kept += 7) {
      CHECK(refusal_of([&] { decode_image(whole.substr(0, kept)); }) != "(nothing was refused)");
    }
    for (uint64_t trial = 0; trial < 200; ++trial) {
      std::string bytes = whole;
      bytes[RandomKey(2).below(bytes.size(), trial)] = static_cast<char>(RandomKey(3).bits(trial));
      CHECK_NOTHROW(refusal_of([&] { decode_image(bytes); }));
    }
  }
  REQUIRE_REFUSED(decode_image("BM...."), "a BMP that stops early");
  REQUIRE_REFUSED(decode_image(""), "found an empty file");
}

TEST_CASE("a BMP's rows go upwards, padded to four bytes, with blue first", "[images]") {
  CHECK(pixels_of(decode_image(bmp_file(1, 2, 24, 0, "", "bgr.BGR."))) == "RGBrgb");
  CHECK(pixels_of(decode_image(bmp_file(1, -2, 32, 0, "", "bgr.BGR."))) == "rgbRGB");
  const std::string palette = "aaa.bbb.ccc.";
  CHECK(rows_of(decode_image(bmp_file(3, 1, 4, 0, palette, "\x21\0\0\0"s))) == "cba/");
  // A run of 3 and the row's end, then 3 pixels as they are, and the image's end.
  CHECK(rows_of(decode_image(bmp_file(3, 2, 8, 1, palette, "\3\1\0\0\0\3\2\0\1\0\0\1"s))) ==
        "cab/bbb/");
}

TEST_CASE("each orientation puts the first row and column where TIFF 6.0 says", "[images]") {
  const std::array shown{"abc/def/",  "cba/fed/",  "fed/cba/",  "def/abc/",
                         "ad/be/cf/", "da/eb/fc/", "fc/eb/da/", "cf/be/ad/"};
  for (uint32_t number = 1; number <= 8; ++number)
    CHECK(rows_of(decode_image(tiff_file(3, 2, 8, number, "abcdef"))) == shown.at(number - 1));
}

TEST_CASE("only what a viewer shows follows a JPEG's EXIF data", "[images]") {
  const std::string photo = photo_file(speckled({2, 3}), 6);
  CHECK(decode_image(photo).size() == Extent{2, 3});
  CHECK(decode_upright(photo).size() == Extent{3, 2});
  for (size_t size = 0; size < 48; ++size)
    CHECK(exif_orientation(photo.substr(0, size)).is_upright());
}

TEST_CASE("16-bit grey keeps its high bytes, unless it has none", "[images]") {
  CHECK(rows_of(decode_image(tiff_file(2, 1, 16, 1, ".a.b"))) == "ab/");
  CHECK(rows_of(decode_image(tiff_file(2, 1, 16, 1, "a\0b\0"s))) == "ab/");
}

TEST_CASE("pixels do not depend on the processor's vectors, whatever the image's size",
          "[images]") {
  for (const Extent size : {Extent{1, 1}, Extent{2, 37}, Extent{45, 3}, Extent{33, 70}}) {
    const auto changed = [&](ops::VectorUnit unit) {
      ops::vector_unit() = unit;
      Image image = resize(speckled({40, 41}), size, Filter::Bicubic);
      gaussian_blur(image, 1.7);
      for (const auto adjust :
           {adjust_brightness, adjust_contrast, adjust_saturation, adjust_sharpness})
        adjust(image, 1.23);
      return std::string(bytes_of(std::as_const(image).bytes()));
    };
    const std::string plain = changed(ops::VectorUnit::Baseline);
    CHECK(changed(ops::widest_vector_unit()) == plain);
    for (const RandOperation& operation : rand_operations()) {
      Image image = speckled(size);
      operation.apply(image, {1, -1, Filter::Bicubic, {}});
      CHECK(image.size() == size);
    }
  }
}

}  // namespace phasor::test
