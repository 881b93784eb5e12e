#pragma once

#include "datasets/image/dense/dense_dataset.h"
#include "datasets/image/geometry.h"

/// Shows masks and boxes on their images. A class has the same colour in each.
namespace phasor {

Colour class_colour(int64_t label);

/// Tints each pixel by its label, and darkens ignored ones. `labels` has the image's size.
void draw_mask(Image& image, std::span<const uint8_t> labels);

/// Outlines the box.
void draw_box(Image& image, const Box& box, int64_t label);

/// Two images of one size side by side, with a gap between them.
Image side_by_side(const Image& left, const Image& right);

}  // namespace phasor
