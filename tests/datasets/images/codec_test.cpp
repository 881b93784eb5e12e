#include "datasets/images/codec.h"

#include <zlib.h>

#include <catch2/catch_test_macros.hpp>

#include "datasets/augment/distortions.h"
#include "datasets/images/tone.h"
#include "datasets/io/bytes.h"
#include "platform/device/device.h"
#include "platform/ops/kernel/cpu.h"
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
       {jpeg, png, gif, webp, "P6 99999999999 99999999999 255 x"s, "P5 0 7 255 "s}) {
    REQUIRE_REFUSED(decode_image(bytes), "claims to be");
  }
  CHECK(peak_memory_bytes(at::kCPU) - before < uint64_t{64} << 20);
}

TEST_CASE("a truncated or damaged image is refused or decoded, and nothing worse", "[images]") {
  const Image image = speckled({19, 23});
  const std::string ppm = encode_pnm(bytes_of(image.bytes()), image.size(), 3);
  for (const std::string& whole : {encode_jpeg(image, 90), encode_png(image), kOnePixelGif, ppm}) {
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
  REQUIRE_REFUSED(decode_image("BM...."), "found BMP");
  REQUIRE_REFUSED(decode_image(""), "found an empty file");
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
