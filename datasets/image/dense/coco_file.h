#pragma once

#include "datasets/image/dense/prepare.h"

namespace phasor {

/// The content of a COCO annotation file. An object's label is still its category's id.
struct CocoFile {
  std::map<int64_t, std::string> categories;
  /// Their names are their `file_name`, and they have no paths.
  std::vector<FoundScene> images;
  std::vector<std::string> problems;
};

/// Reads a file of at most 2 GiB, nested at most 64 deep, and keeps none of its polygons. One
/// without annotations comes back empty if it `may_be_unlabelled`.
CocoFile read_coco_file(const fs::path& path, bool may_be_unlabelled = false);

}  // namespace phasor
