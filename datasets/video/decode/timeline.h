#pragma once

#include <cstdint>

#include "datasets/image/image.h"

namespace phasor {

/// Frames that are each displayed until the next one comes, read from front to back. Times are in
/// seconds from the file's start.
class Timeline {
 public:
  /// Containers round times to a millisecond, so a frame counts as displayed this much earlier.
  static constexpr double kTolerance = 1e-3;

  Timeline() = default;
  Timeline(const Timeline&) = delete;
  Timeline& operator=(const Timeline&) = delete;
  virtual ~Timeline() = default;

  /// When the first frame comes, and when the last one goes.
  virtual double begin() const = 0;
  virtual double end() const = 0;
  /// Whether this is an image, which has no times.
  virtual bool is_still() const = 0;

  /// Moves forward to the frame displayed at `seconds`, and returns its presentation time.
  virtual double advance_to(double seconds) = 0;
  /// That frame's size and pixels.
  virtual Extent size() const = 0;
  virtual Image render(Extent size) = 0;
};

}  // namespace phasor
