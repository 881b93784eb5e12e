#pragma once

#ifdef PHASOR_FFMPEG

#include <exception>
#include <optional>

#include "datasets/video/decode/ffmpeg.h"
#include "platform/core/input_file.h"

namespace phasor {

/// A decoder keeps up to 17 frames. This is twice 8K.
inline constexpr int64_t kMaxVideoPixels = int64_t{1} << 26;

/// Refuses the size of a frame before anything is allocated for it.
void check_frame_size(int64_t rows, int64_t columns);

/// The packets of a file's video stream. FFmpeg gets the bytes of this file and never its name, so
/// it can open nothing else. Times are in ticks of the stream.
class Demuxer {
 public:
  explicit Demuxer(const fs::path& path);
  Demuxer(const Demuxer&) = delete;
  Demuxer& operator=(const Demuxer&) = delete;

  const AVStream& stream() const { return *stream_; }
  /// Whether the container has only decoding timestamps (DTS), as AVI does, and no presentation
  /// timestamps (PTS).
  bool lacks_pts() const;
  /// Whether the container allows timestamp discontinuities, as MPEG-TS does.
  bool clock_may_jump() const { return (format_->iformat->flags & AVFMT_TS_DISCONT) != 0; }
  /// How many seconds after the file's start the video begins.
  double lead_in() const;
  /// Where the header says that the video ends.
  std::optional<int64_t> claimed_end() const;
  /// The duration of a frame that has none of its own.
  int64_t usual_duration() const;
  AVRational pixel_aspect(AVFrame& frame) const;
  /// The last key frame up to `ticks`, if the index can tell.
  std::optional<int64_t> key_frame_before(int64_t ticks) const;

  /// Null at the end. It is valid until the next call.
  const AVPacket* next();
  /// Moves to `ticks` or before, though not always to a key frame. Returns whether it could.
  bool seek(int64_t ticks);

 private:
  static int read_bytes(void* self, uint8_t* buffer, int size);
  static int64_t seek_bytes(void* self, int64_t offset, int whence);

  void open_format();
  void find_stream();
  void check(int status) const;

  InputFile file_;
  int64_t position_ = 0;
  std::exception_ptr read_error_;  // An exception must not pass through FFmpeg.
  ffmpeg::Owned<AVIOContext> io_;
  ffmpeg::Owned<AVFormatContext> format_;
  ffmpeg::Owned<AVPacket> packet_ = ffmpeg::own(ffmpeg::api().av_packet_alloc());
  AVStream* stream_ = nullptr;
};

}  // namespace phasor

#endif
