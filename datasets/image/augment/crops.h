#pragma once

#include <string_view>

#include "datasets/image/augment/draws.h"
#include "datasets/image/augment/options.h"

/// From an encoded image to one of the model's size, as torchvision does it with Pillow.
namespace phasor {

Image evaluation_crop(std::string_view bytes, Extent size, const ImageOptions& options);
Image evaluation_crop(const Image& image, Extent size, const ImageOptions& options);

Image training_crop(std::string_view bytes, const ImageOptions& options,
                    const AugmentOptions& augment, Draws draws);

/// The part of `source` that a random resized crop for `target` takes.
Region random_region(Extent source, Extent target, const AugmentOptions& augment, Draws& draws);

}  // namespace phasor
