#pragma once

#include <map>
#include <string>
#include <vector>

#include "datasets/image/classification/prepare.h"
#include "tests/support/folder.h"
#include "tests/support/refusal.h"

namespace phasor::test {

/// A PGM image of one row, whose pixels spell `text`.
std::string image_spelling(std::string_view text);

/// Writes files under "source", each an image that spells its own name.
void write_images(const Folder& folder, const std::vector<std::string>& names);

/// From "source" to "data", holding nothing out.
PrepareImagesOptions image_options(const Folder& folder);

/// The label of each image of a split, by what the image spells.
using Labels = std::map<std::string, int32_t>;
Labels stored_labels(const fs::path& data, std::string_view split);
std::vector<std::string> stored_images(const fs::path& data, std::string_view split);
ClassMap stored_classes(const fs::path& data);

/// The records of each split that the manifest has.
using SplitSizes = std::map<std::string, int64_t>;
SplitSizes split_sizes(const fs::path& data);

}  // namespace phasor::test
