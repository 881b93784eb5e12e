#pragma once

#include "datasets/image/readers/inventory.h"

/// Warnings about downloads that seem to be partial.
namespace phasor {

/// Compares labelled sources with what they say of themselves: the counts in names such as
/// train-00000-of-00294.parquet, and those in a WebDataset's _info.json.
void warn_of_missing_files(const Inventory& inventory);

/// Compares a data set of 1,000 classes with ImageNet-1k. An empty split is assumed to be intended.
void warn_unless_whole_imagenet(int64_t classes, int64_t training, int64_t validation);

}  // namespace phasor
