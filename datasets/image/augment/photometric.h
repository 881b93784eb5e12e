#pragma once

#include "datasets/image/augment/random_stream.h"
#include "datasets/image/image.h"

namespace phasor {

/// Multiplies the saturation and shifts the hue, both in HSV.
void adjust_colour(Image& image, double saturation, double hue_degrees);

/// SSD's photometric distortion (Liu et al. 2016). Each with `chance`: brightness by up to 32 of
/// 255, contrast and saturation by up to a half, and hue by up to 36 degrees.
void distort_photometrically(Image& image, double chance, RandomStream draws);

}  // namespace phasor
