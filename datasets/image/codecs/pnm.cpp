#include <charconv>

#include "datasets/image/codecs/decoders.h"
#include "platform/core/error.h"

namespace phasor {
namespace {

/// Takes the next number of the header, and the one space after it.
int64_t take_number(std::string_view& rest) {
  while (!rest.empty() &&
         (std::isspace(static_cast<unsigned char>(rest[0])) != 0 || rest[0] == '#')) {
    rest.remove_prefix(rest[0] == '#' ? std::min(rest.find('\n'), rest.size()) : 1);
  }
  int64_t number = 0;
  const auto [end, error] = std::from_chars(rest.begin(), rest.end(), number);
  if (error != std::errc() || end == rest.end()) fail("a damaged PGM or PPM header");
  rest.remove_prefix(end + 1 - rest.begin());
  return number;
}

}  // namespace

Image decode_pnm(std::string_view bytes) {
  const int64_t channels = bytes[1] == '6' ? 3 : 1;
  bytes.remove_prefix(2);
  const int64_t columns = take_number(bytes);
  const Extent size = checked_size(take_number(bytes), columns);
  if (const int64_t white = take_number(bytes); white != 255)
    fail("a PGM or PPM of values up to {}; expected 255", white);
  if (std::ssize(bytes) < channels * size.area()) fail("a PGM or PPM that stops early");
  Image image(size);
  if (channels == 3) {
    std::copy_n(bytes.begin(), 3 * size.area(), image.row(0));
    return image;
  }
  for (int64_t i = 0; i < size.area(); ++i) std::fill_n(image.row(0) + (3 * i), 3, bytes[i]);
  return image;
}

std::string encode_pnm(std::string_view pixels, Extent size, int channels) {
  return fmt::format("P{}\n{} {}\n255\n", channels == 3 ? 6 : 5, size.columns, size.rows)
      .append(pixels);
}

}  // namespace phasor
