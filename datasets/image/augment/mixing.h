#pragma once

#include "datasets/image/augment/draws.h"
#include "datasets/image/augment/options.h"

/// The draws for what `ops::patches` does on the device, with timm's distributions.
namespace phasor {

/// Random erasing (Zhong et al. 2020). Empty if nothing is erased.
Region erased_region(Extent size, double probability, Draws draws);

/// How each image of a pair takes in the other. The default is not at all.
struct Mix {
  double share = 1;   ///< Mixup (Zhang et al. 2018): the image's own part of each pixel.
  Region cut;         ///< CutMix (Yun et al. 2019): where the other image shows.
  double weight = 1;  ///< Of the image's own label.
};

Mix draw_mix(Extent size, const AugmentOptions& augment, Draws draws);

}  // namespace phasor
