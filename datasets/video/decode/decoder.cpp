#include "datasets/video/decode/decoder.h"

#ifdef PHASOR_FFMPEG

#include "platform/core/error.h"

namespace phasor {
namespace {

/// Players pass over a bad packet. This many in a row are a hole in the video.
constexpr int kMostRejections = 8;

}  // namespace

VideoDecoder::VideoDecoder(const fs::path& path) : demuxer_(path) {
  const AVStream& stream = demuxer_.stream();
  const AVCodec* kind = ffmpeg::api().avcodec_find_decoder(stream.codecpar->codec_id);
  const char* name = ffmpeg::api().avcodec_get_name(stream.codecpar->codec_id);
  if (kind == nullptr) fail("this FFmpeg has no decoder for its codec, {}", name);
  codec_ = ffmpeg::own(ffmpeg::api().avcodec_alloc_context3(kind));
  int status = ffmpeg::api().avcodec_parameters_to_context(codec_.get(), stream.codecpar);
  codec_->pkt_timebase = stream.time_base;
  codec_->thread_count = 1;
  codec_->max_pixels = kMaxVideoPixels;
  if (status >= 0) status = ffmpeg::api().avcodec_open2(codec_.get(), kind, nullptr);
  if (status < 0) fail("cannot decode its {} stream: {}", name, ffmpeg::reason(status));
}

/// H.264 marks the frames that no other refers to, which are about half of most videos.
bool VideoDecoder::is_replaced(const AVPacket& packet, int64_t wanted) {
  if (codec_->codec_id != AV_CODEC_ID_H264 || packet.pts == AV_NOPTS_VALUE) return false;
  const bool is_shown = (packet.flags & AV_PKT_FLAG_DISCARD) == 0;
  if (is_shown && packet.pts <= wanted) latest_due_ = std::max(latest_due_, packet.pts);
  return packet.pts < latest_due_;
}

void VideoDecoder::count_rejection(int status) {
  if (status == AVERROR(ENOMEM)) throw std::bad_alloc();
  if (++rejections_ < kMostRejections) return;
  fail("damaged: {} packets in a row cannot be decoded: {}", rejections_, ffmpeg::reason(status));
}

void VideoDecoder::feed(int64_t wanted) {
  const AVPacket* packet = demuxer_.next();
  while (packet != nullptr && !key_ticks_ && (packet->flags & AV_PKT_FLAG_KEY) == 0) {
    packet = demuxer_.next();
  }
  drained_ = packet == nullptr;
  if (packet != nullptr) {
    if (!key_ticks_) key_ticks_ = packet->pts;
    if (packet->dts != AV_NOPTS_VALUE) position_ = packet->dts;
    codec_->skip_frame = is_replaced(*packet, wanted) ? AVDISCARD_NONREF : AVDISCARD_DEFAULT;
  }
  const int status = ffmpeg::api().avcodec_send_packet(codec_.get(), packet);
  if (status < 0 && !drained_) count_rejection(status);
}

std::optional<DecodedFrame> VideoDecoder::next(int64_t wanted) {
  ffmpeg::Owned<AVFrame> frame = ffmpeg::own(ffmpeg::api().av_frame_alloc());
  while (true) {
    const int status = ffmpeg::api().avcodec_receive_frame(codec_.get(), frame.get());
    if (status == AVERROR_EOF || (status == AVERROR(EAGAIN) && drained_)) return std::nullopt;
    if (status == AVERROR(EAGAIN)) {
      feed(wanted);
      continue;
    }
    if (status < 0) {
      count_rejection(status);
      continue;
    }
    rejections_ = 0;
    // A frame that shows before the key frame may refer to frames that were never decoded.
    if (frame->pts != AV_NOPTS_VALUE && frame->pts < key_ticks_) continue;
    int64_t ticks = frame->pts != AV_NOPTS_VALUE ? frame->best_effort_timestamp : frame->pkt_dts;
    if (ticks == AV_NOPTS_VALUE) {
      ticks = av_sat_add64(last_ticks_.value_or(position_), demuxer_.usual_duration());
    }
    last_ticks_ = ticks;
    return DecodedFrame{std::move(frame), ticks};
  }
}

bool VideoDecoder::seek(int64_t ticks) {
  ffmpeg::api().avcodec_flush_buffers(codec_.get());
  key_ticks_.reset();
  last_ticks_.reset();
  latest_due_ = INT64_MIN;
  rejections_ = 0;
  drained_ = false;
  return demuxer_.seek(ticks);
}

}  // namespace phasor

#endif
