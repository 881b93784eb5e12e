#pragma once

#include "datasets/image/dense/prepare.h"

namespace phasor {

/// The content of a COCO annotation file. An object's label is still its category's id.
struct CocoFile {
  std::map<int64_t, std::string> categories;
  /// Their names are their `file_name`, and they have no paths.
  std::vector<AnnotatedFile> images;
  std::vector<std::string> problems;
};

/// Reads a file of at most 2 GiB, nested at most 64 deep, and keeps none of its polygons. One
/// without annotations comes back empty if it `may_be_unlabelled`.
CocoFile read_coco_file(const fs::path& path, bool may_be_unlabelled = false);

/// `sources` are annotation files or folders that have them: at most one for each split. The images
/// lie near them, or in or below `images` if that is not empty.
DenseScan scan_coco(const std::vector<fs::path>& sources, const fs::path& images,
                    const fs::path& out);

struct MaskFolderOptions {
  /// A folder that has both as `images` and `annotations`, or the images' and the masks'.
  std::vector<fs::path> sources;
  /// Lists such as "1-150" or "7,8,11-13". Empty ones take the defaults.
  std::string labels;
  std::string ignore;
  /// A text file with the name of a class on each line.
  fs::path names;
};

/// Pairs each image with the mask that has its path and, but for the extension, its name.
DenseScan scan_mask_folders(const MaskFolderOptions& options, const fs::path& out);

}  // namespace phasor
