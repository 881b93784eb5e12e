#pragma once

#ifdef PHASOR_FFMPEG

#include "datasets/image/image.h"
#include "datasets/video/decode/ffmpeg.h"

/// A decoded frame as a player shows it: rotated, with square pixels, and in RGB.
namespace phasor {

Extent upright_size(const AVFrame& frame, AVRational pixel_aspect);

class UprightRenderer {
 public:
  Image render(const AVFrame& frame, Extent size);

 private:
  ffmpeg::Owned<AVFrame> to_rgb(const AVFrame& frame, Extent size);

  ffmpeg::Owned<SwsContext> scaler_;
};

}  // namespace phasor

#endif
