#pragma once

#include "datasets/image/augment/options.h"
#include "datasets/image/augment/random_stream.h"

/// Random parameters of Mixup, CutMix and random erasing, with timm's distributions. `ops::patches`
/// applies them on the device.
namespace phasor {

/// Random erasing (Zhong et al. 2020). Empty if nothing is erased.
Region erased_region(Extent size, double probability, RandomStream draws);

/// How an image is mixed with its partner. The default leaves it unchanged.
struct Mix {
  double share = 1;   ///< Mixup (Zhang et al. 2018): the image's own part of each pixel.
  Region cut;         ///< CutMix (Yun et al. 2019): where the other image shows.
  double weight = 1;  ///< Of the image's own label.
};

Mix draw_mix(Extent size, const AugmentOptions& augment, RandomStream draws);

}  // namespace phasor
