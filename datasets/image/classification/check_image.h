#pragma once

#include <string>

#include "datasets/image/classification/prepare.h"
#include "datasets/image/readers/image_reader.h"

namespace phasor {

struct CheckedImage {
  /// As they are to be stored.
  std::string bytes;
  uint64_t hash = 0;
  bool shrunk = false;
  /// If it cannot be decoded: its origin and the reason.
  std::string problem;
};

/// Loads an image, decodes all of it, and shrinks it if the options say so.
CheckedImage check_image(const SourceImage& source, const PrepareImagesOptions& options);

}  // namespace phasor
