#pragma once

#include <memory>

#include "datasets/video/decode/timeline.h"
#include "platform/core/files.h"

namespace phasor {

#ifdef PHASOR_FFMPEG
inline constexpr bool kDecodesVideo = true;
#else
inline constexpr bool kDecodesVideo = false;
#endif

/// Its end is where its packets end, whatever its header claims. A GIF of one frame is a still.
std::unique_ptr<Timeline> open_video_file(const fs::path& path);

}  // namespace phasor
