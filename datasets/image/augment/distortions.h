#pragma once

#include <span>
#include <string_view>

#include "datasets/image/augment/options.h"
#include "platform/core/random.h"

namespace phasor {

/// Flips a cropped image, and applies 3-Augment, RandAugment and colour jitter. Each has its own
/// random stream, so switching one on changes no other.
void distort(Image& image, const ImageOptions& options, const AugmentOptions& augment,
             RandomKey key);

/// One of RandAugment's operations (Cubuk et al. 2020), as timm's `rand-inc1` has and names them.
struct RandOperation {
  struct Strength {
    double level;  ///< From 0 to 1.
    double sign;
    Filter filter;
    Colour fill;
  };
  std::string_view name;
  void (*apply)(Image& image, const Strength& strength);
};

std::span<const RandOperation> rand_operations();

}  // namespace phasor
