#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "datasets/image/image.h"
#include "datasets/video/decode/clip.h"
#include "platform/core/error.h"

/// The frames of video files, of folders of frames and of images, upright and with square pixels.
/// Each function is thread-safe. A failure is a UserError that gives the reason but no name.
namespace phasor {

/// FFmpeg is switched off, or cannot be loaded. It says nothing about the file.
class NoVideoDecoder : public UserError {
 public:
  using UserError::UserError;
};

struct Frames {
  std::vector<Image> images;
  /// Each frame's presentation time, from the file's start.
  std::vector<double> seconds;
};

/// `count` evenly spaced frames (the middles of equal spans of time), shrunk so that the shorter
/// side is at most `side` (0 keeps the size). A short clip repeats frames, so there are always
/// `count`; an image file gives one.
Frames read_frames(const Clip& clip, int64_t count, int64_t side);

/// The first `count` frames at `rate` a second from the clip's start, handed over one by one so
/// that a long run of them needs no memory. Returns how many there were.
int64_t stream_frames(const Clip& clip, double rate, int64_t count, int64_t side,
                      const std::function<void(Image)>& take);

/// Refuses the bounds of a clip that no video could serve.
void check_bounds(std::optional<double> start, std::optional<double> end);

}  // namespace phasor
