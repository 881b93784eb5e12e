#pragma once

#include "datasets/image/readers/class_numbers.h"
#include "datasets/image/readers/inventory.h"

namespace phasor {

/// Finds the images in the sources, apart from the folder `out`, with their splits and classes.
/// Every mistake in labels surfaces here, before any image is decoded. With `validation_only`,
/// the training split joins the validation split.
Catalog scan_images(const ImageSourceOptions& options, const fs::path& out, bool validation_only,
                    int threads);

/// Compares labelled sources with what they say of themselves: the counts in names such as
/// train-00000-of-00294.parquet, and those in a WebDataset's _info.json.
void warn_of_missing_files(const Inventory& inventory);

/// Compares a data set of 1,000 classes with ImageNet-1k. An empty split is assumed to be intended.
void warn_unless_whole_imagenet(int64_t classes, int64_t training, int64_t validation);

/// Gives every unit its split and its labels, which may stand for the names returned. Images
/// outside any split or class, and a test split without labels are removed, with a warning. `given`
/// is the table of --labels, and may be empty.
ClassNames label_images(Inventory& inventory, LabelTable given, ImageNetFacts& imagenet);

}  // namespace phasor
