#pragma once

#include "platform/core/json.h"

namespace phasor {

struct PreviewRequest {
  fs::path path;    ///< A data set of images or videos, or a run or checkpoint of images.
  fs::path config;  ///< For a data set; may be empty.
  std::vector<std::string> assignments;
  fs::path out;
};

/// Draws the first samples of training as the model gets them, into a PNG. Returns their labels,
/// row by row.
Json write_preview(const PreviewRequest& request);

}  // namespace phasor
