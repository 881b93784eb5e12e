#pragma once

#include "datasets/image/readers/class_numbers.h"

namespace phasor {

/// Gives every unit its split and its labels, which may stand for the names returned. Images
/// outside any split or class, and a test split without labels are removed, with a warning. `given`
/// is the table of --labels, and may be empty.
ClassNames label_images(Inventory& inventory, LabelTable given, ImageNetFacts& imagenet);

}  // namespace phasor
