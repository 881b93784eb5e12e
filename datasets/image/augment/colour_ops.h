#pragma once

#include "datasets/image/image.h"

/// Changes an image's values in place, as Pillow's functions of like names do.
namespace phasor {

/// ImageEnhance: a factor of 1 changes nothing, and 0 gives black, the mean grey, greys, or a
/// smoothed image.
void adjust_brightness(Image& image, double factor);
void adjust_contrast(Image& image, double factor);
void adjust_saturation(Image& image, double factor);
void adjust_sharpness(Image& image, double factor);

/// Inverts the values from `threshold` up.
void solarize(Image& image, int threshold);
/// Adds to the values below 128.
void solarize_add(Image& image, int amount);
void posterize(Image& image, int bits);
void autocontrast(Image& image);
void equalize(Image& image);

void gaussian_blur(Image& image, double deviation);

}  // namespace phasor
