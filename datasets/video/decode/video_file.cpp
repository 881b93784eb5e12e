#include "datasets/video/decode/frames.h"
#include "datasets/video/decode/sources.h"

#ifdef PHASOR_FFMPEG

#include <cmath>

#include "datasets/video/decode/decoder.h"
#include "datasets/video/decode/upright.h"

namespace phasor {
namespace {

/// How much of a file's end is read to find its last frame.
constexpr double kTailSeconds = 2;
/// A step of the clock beyond these is a jump. The second is the ffmpeg program's limit.
constexpr double kMostSecondsBack = 1;
constexpr double kMostSecondsAhead = 10;

/// The times of a run of packets.
struct PacketTimes {
  int64_t first = INT64_MAX;
  int64_t last = INT64_MIN;
  int64_t end = INT64_MIN;
  bool has_key_frame = false;
  bool ends_inside_a_packet = false;
};

void check_clock_step(const Demuxer& demuxer, int64_t from, int64_t to) {
  if (from == AV_NOPTS_VALUE || !demuxer.clock_may_jump()) return;
  const double seconds =
      static_cast<double>(av_sat_sub64(to, from)) * av_q2d(demuxer.stream().time_base);
  if (seconds < -kMostSecondsBack || seconds > kMostSecondsAhead)
    fail(
        "its clock jumps by {:.1f} s, as in joined or damaged recordings; `ffmpeg -i FILE -c copy "
        "NEW.mkv` repairs that",
        seconds);
}

PacketTimes scan_packets(Demuxer& demuxer, int64_t most = INT64_MAX) {
  PacketTimes times;
  const int64_t usual = demuxer.usual_duration();
  int64_t clock = AV_NOPTS_VALUE;
  for (const AVPacket* packet = nullptr; most-- > 0 && (packet = demuxer.next()) != nullptr;) {
    times.ends_inside_a_packet = (packet->flags & AV_PKT_FLAG_CORRUPT) != 0;
    if (packet->dts != AV_NOPTS_VALUE)
      check_clock_step(demuxer, std::exchange(clock, packet->dts), packet->dts);
    const int64_t ticks = packet->pts != AV_NOPTS_VALUE ? packet->pts : packet->dts;
    if (ticks == AV_NOPTS_VALUE || (packet->flags & AV_PKT_FLAG_DISCARD) != 0) continue;
    times.has_key_frame = times.has_key_frame || (packet->flags & AV_PKT_FLAG_KEY) != 0;
    times.first = std::min(times.first, ticks);
    if (ticks < times.last) continue;
    times.last = ticks;
    times.end = av_sat_add64(ticks, packet->duration > 0 ? packet->duration : usual);
  }
  return times;
}

/// The first and the last packets. The header's duration only says where to look for the latter.
PacketTimes find_ends(Demuxer& demuxer, std::optional<int64_t> claimed, const fs::path& path) {
  const PacketTimes head = scan_packets(demuxer, 1);
  const auto tail = static_cast<int64_t>(kTailSeconds / av_q2d(demuxer.stream().time_base));
  if (claimed && !demuxer.clock_may_jump() && demuxer.seek(av_sat_sub64(*claimed, tail))) {
    PacketTimes times = scan_packets(demuxer);
    if (times.has_key_frame && times.last > head.first) {
      times.first = head.first;
      return times;
    }
  }
  Demuxer from_the_start(path);
  return scan_packets(from_the_start);
}

PacketTimes measure_packets(const fs::path& path) {
  Demuxer demuxer(path);
  const std::optional<int64_t> claimed = demuxer.claimed_end();
  const PacketTimes times = find_ends(demuxer, claimed, path);
  const auto second = static_cast<int64_t>(1 / av_q2d(demuxer.stream().time_base));
  if (claimed && times.end < av_sat_sub64(*claimed, second) && ends_in_zeros(InputFile(path)))
    fail("truncated: zeros stand where its last frames should, as in an unfinished download");
  return times;
}

class VideoTimeline : public Timeline {
 public:
  explicit VideoTimeline(fs::path path) : path_(std::move(path)) {
    const PacketTimes packets = measure_packets(path_);
    if (packets.ends_inside_a_packet) fail("truncated: it stops in the middle of a frame");
    rewind();
    const Demuxer& demuxer = decoder_->demuxer();
    tick_ = av_q2d(demuxer.stream().time_base);
    begin_ = demuxer.lead_in();
    origin_ = shown_.ticks;
    // With B-frames, a frame leaves the decoder some packets after its own, and takes their time.
    if (demuxer.lacks_pts()) delay_ = av_sat_sub64(origin_, packets.first);
    end_ = seconds_of(std::max(av_sat_add64(packets.end, delay_), av_sat_add64(origin_, 1)));
    is_still_ = demuxer.stream().codecpar->codec_id == AV_CODEC_ID_GIF && !coming_;
  }

  double begin() const override { return begin_; }
  double end() const override { return end_; }
  bool is_still() const override { return is_still_; }

  double advance_to(double seconds) override {
    const double since_origin = std::floor((seconds + kTolerance - begin_) / tick_);
    const int64_t ticks =
        av_sat_add64(origin_, static_cast<int64_t>(std::min(since_origin, 0x1p62)));
    if (is_worth_a_seek(ticks)) seek(ticks);
    while (coming_ && coming_->ticks <= ticks) {
      shown_ = std::move(*coming_);
      coming_ = decoder_->next(ticks);
    }
    return seconds_of(shown_.ticks);
  }

  Extent size() const override {
    return upright_size(*shown_.pixels, decoder_->demuxer().pixel_aspect(*shown_.pixels));
  }

  Image render(Extent size) override { return renderer_.render(*shown_.pixels, size); }

 private:
  double seconds_between(int64_t from, int64_t to) const {
    return static_cast<double>(av_sat_sub64(to, from)) * tick_;
  }
  double seconds_of(int64_t ticks) const { return begin_ + seconds_between(origin_, ticks); }

  /// Opens the file again, since not every container can seek to its first frame.
  void rewind() {
    std::optional<DecodedFrame> first = decoder_.emplace(path_).next();
    if (!first) fail("truncated or damaged: none of its frames can be decoded");
    shown_ = std::move(*first);
    coming_ = decoder_->next();
  }

  bool is_worth_a_seek(int64_t ticks) const {
    if (!can_seek_ || !coming_ || coming_->ticks >= ticks) return false;
    const std::optional<int64_t> key = decoder_->demuxer().key_frame_before(ticks - delay_);
    if (key) return *key > decoder_->position();
    return seconds_between(coming_->ticks, ticks) > least_jump_;
  }

  /// Lands on a frame that shows by `ticks`. A container may land later than it is asked to.
  void seek(int64_t ticks) {
    const int64_t before = shown_.ticks;
    const int64_t step = 1 + static_cast<int64_t>(0.5 / tick_);
    const int64_t reach = av_sat_sub64(ticks, origin_);
    for (int64_t back = 0; back < reach; back = av_sat_add64(back, av_sat_add64(back, step))) {
      if (!decoder_->seek(ticks - delay_ - back)) break;
      std::optional<DecodedFrame> first = decoder_->next();
      // An AVI file without an index calls every packet a key frame.
      if (first && !is_key_frame(*first->pixels)) break;
      if (!first || first->ticks > ticks) continue;
      if (first->ticks <= before) least_jump_ = seconds_between(first->ticks, ticks);
      shown_ = std::move(*first);
      coming_ = decoder_->next(ticks);
      return;
    }
    can_seek_ = false;
    rewind();
  }

  static bool is_key_frame(const AVFrame& frame) {
    return (frame.flags & AV_FRAME_FLAG_KEY) != 0 || frame.pict_type == AV_PICTURE_TYPE_I;
  }

  fs::path path_;
  std::optional<VideoDecoder> decoder_;
  UprightRenderer renderer_;
  DecodedFrame shown_;
  std::optional<DecodedFrame> coming_;
  double tick_ = 0;
  int64_t origin_ = 0;  // The ticks of the first frame.
  int64_t delay_ = 0;   // From the times of packets to those of frames.
  double begin_ = 0;
  double end_ = 0;
  bool is_still_ = false;
  bool can_seek_ = true;
  /// Without an index, a seek over fewer seconds is not tried. It grows when one gains nothing.
  double least_jump_ = 2;
};

}  // namespace

std::unique_ptr<Timeline> open_video_file(const fs::path& path) {
  return std::make_unique<VideoTimeline>(path);
}

}  // namespace phasor

#else

namespace phasor {

std::unique_ptr<Timeline> open_video_file(const fs::path& /*path*/) {
  throw NoVideoDecoder(
      "this build has no FFmpeg, and reads only images and folders of frames; build with "
      "-DPHASOR_FFMPEG=ON");
}

}  // namespace phasor

#endif
