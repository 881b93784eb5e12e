#pragma once

#include <optional>

#include "platform/core/files.h"

namespace phasor {

/// A video file, a folder of frames or an image, or a part of one. Times are in seconds.
struct Clip {
  fs::path path;
  std::optional<double> start;
  std::optional<double> end;
  /// Frames a second, of a folder.
  double folder_rate = 2;

  bool operator==(const Clip&) const = default;
};

}  // namespace phasor
