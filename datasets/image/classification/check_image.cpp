#include "datasets/image/classification/check_image.h"

#include <algorithm>

#include "datasets/image/codecs/codec.h"
#include "datasets/image/geometry.h"
#include "platform/core/checksum.h"
#include "platform/core/error.h"

namespace phasor {

CheckedImage check_image(const SourceImage& source, const PrepareImagesOptions& options) {
  if (!source.load) return {.problem = fmt::format("{}: {}", source.origin, source.problem)};
  // A failure to read may pass, so it stops the job and does not count against the image.
  CheckedImage checked{source.load()};
  try {
    checked.bytes = unclipped_grey(std::move(checked.bytes));
    const Image image = decode_image(checked.bytes);
    const auto [rows, columns] = image.size();
    const int64_t longer = std::max(rows, columns);
    if (options.max_side > 0 && longer > options.max_side) {
      const auto scaled = [&](int64_t side) {
        return std::max<int64_t>(1, ((side * options.max_side) + (longer / 2)) / longer);
      };
      checked.bytes = encode_jpeg(resize(image, {scaled(rows), scaled(columns)}, Filter::Bicubic),
                                  static_cast<int>(options.quality));
      checked.shrunk = true;
    }
  } catch (const UserError& error) {
    return {.problem = fmt::format("{}: {}", source.origin, error.what())};
  }
  checked.hash = checksum_bits(checked.bytes);
  return checked;
}

}  // namespace phasor
