#pragma once

#include "datasets/image/dense/prepare.h"

namespace phasor {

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
SceneSurvey survey_mask_folders(const MaskFolderOptions& options, const fs::path& out);

}  // namespace phasor
