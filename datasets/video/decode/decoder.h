#pragma once

#ifdef PHASOR_FFMPEG

#include <optional>

#include "datasets/video/decode/demuxer.h"

namespace phasor {

struct DecodedFrame {
  ffmpeg::Owned<AVFrame> pixels;
  int64_t ticks = 0;
};

/// A file's frames in presentation order, decoded on the calling thread.
class VideoDecoder {
 public:
  explicit VideoDecoder(const fs::path& path);

  const Demuxer& demuxer() const { return demuxer_; }
  /// The decoding timestamp of the last packet read.
  int64_t position() const { return position_; }

  /// None at the end. It may leave out frames that another replaces by the time `wanted`.
  std::optional<DecodedFrame> next(int64_t wanted = INT64_MIN);
  /// Continues from a key frame near `ticks`, which may lie after it. Returns whether it could.
  bool seek(int64_t ticks);

 private:
  void feed(int64_t wanted);
  bool is_replaced(const AVPacket& packet, int64_t wanted);
  void count_rejection(int status);

  Demuxer demuxer_;
  ffmpeg::Owned<AVCodecContext> codec_;
  int64_t position_ = INT64_MIN;
  /// Since the start or the last seek: when the first key frame shows, the latest frame that was
  /// given, and the latest packet that shows by the time wanted.
  std::optional<int64_t> key_ticks_;
  std::optional<int64_t> last_ticks_;
  int64_t latest_due_ = INT64_MIN;
  int rejections_ = 0;
  bool drained_ = false;
};

}  // namespace phasor

#endif
