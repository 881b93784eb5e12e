#pragma once

#include "datasets/images/codec.h"

/// What `decode_image` chooses from.
namespace phasor {

Image decode_jpeg(std::string_view bytes, const RegionChoice& choose);
Image decode_png(std::string_view bytes);
/// These two give the first frame.
Image decode_gif(std::string_view bytes);
Image decode_webp(std::string_view bytes);
Image decode_pnm(std::string_view bytes);

/// Refuses a size that a header claims, before anything is allocated for it.
Extent checked_size(int64_t rows, int64_t columns);

}  // namespace phasor
