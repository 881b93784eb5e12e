#include "datasets/video/decode/demuxer.h"

#ifdef PHASOR_FFMPEG

#include <algorithm>
#include <span>
#include <vector>

#include "datasets/image/codecs/codec.h"
#include "platform/core/error.h"

namespace phasor {
namespace {

constexpr int kIoBytes = 64 << 10;
/// Formats that hold all their data themselves. Those for sound are here for a better message.
constexpr const char* kContainers =
    "mov,matroska,avi,mpegts,mpeg,flv,asf,ogg,gif,nut,ivf,yuv4mpegpipe,mp3,aac,wav,flac";

int refuse_to_open(AVFormatContext* /*format*/, AVIOContext** /*io*/, const char* /*url*/,
                   int /*flags*/, AVDictionary** /*options*/) {
  return AVERROR(EPERM);
}

bool is_video_stream(const AVStream* stream) {
  return stream->codecpar->codec_type == AVMEDIA_TYPE_VIDEO &&
         (stream->disposition & AV_DISPOSITION_ATTACHED_PIC) == 0;
}

std::span<AVStream*> streams_of(const AVFormatContext& format) {
  return {format.streams, format.nb_streams};
}

/// It decodes a few frames, so it needs the limits of a decoder.
int probe_streams(AVFormatContext& format) {
  std::vector<AVDictionary*> options(format.nb_streams);
  for (AVDictionary*& each : options) {
    ffmpeg::api().av_dict_set_int(&each, "max_pixels", kMaxVideoPixels, 0);
    ffmpeg::api().av_dict_set_int(&each, "threads", 1, 0);
  }
  const int status =
      ffmpeg::api().avformat_find_stream_info(&format, options.empty() ? nullptr : options.data());
  for (AVDictionary* each : options) ffmpeg::Free()(each);
  return status;
}

}  // namespace

void check_frame_size(int64_t rows, int64_t columns) {
  if (std::max(rows, columns) <= kMaxImageSide && rows * columns <= kMaxVideoPixels) return;
  fail("claims to be {} pixels wide and {} high; expected sides up to {}, and at most {} pixels",
       columns, rows, kMaxImageSide, kMaxVideoPixels);
}

Demuxer::Demuxer(const fs::path& path) : file_(path) {
  auto* buffer = static_cast<uint8_t*>(ffmpeg::api().av_malloc(kIoBytes));
  if (buffer != nullptr) {
    io_.reset(ffmpeg::api().avio_alloc_context(buffer, kIoBytes, 0, this, read_bytes, nullptr,
                                               seek_bytes));
  }
  if (!io_) {
    ffmpeg::api().av_free(buffer);
    throw std::bad_alloc();
  }
  open_format();
  find_stream();
}

int Demuxer::read_bytes(void* self, uint8_t* buffer, int size) {
  auto& demuxer = *static_cast<Demuxer*>(self);
  try {
    const std::string bytes = demuxer.file_.read_up_to(demuxer.position_, size);
    std::ranges::copy(bytes, reinterpret_cast<char*>(buffer));
    demuxer.position_ += std::ssize(bytes);
    return bytes.empty() ? AVERROR_EOF : static_cast<int>(bytes.size());
  } catch (...) {
    demuxer.read_error_ = std::current_exception();
    return AVERROR(EIO);
  }
}

int64_t Demuxer::seek_bytes(void* self, int64_t offset, int whence) {
  auto& demuxer = *static_cast<Demuxer*>(self);
  if ((whence & AVSEEK_SIZE) != 0) return demuxer.file_.size();
  if ((whence & ~AVSEEK_FORCE) != SEEK_SET || offset < 0) return AVERROR(EINVAL);
  return demuxer.position_ = offset;
}

void Demuxer::check(int status) const {
  if (read_error_) std::rethrow_exception(read_error_);
  if (status < 0) fail("truncated or damaged: {}", ffmpeg::reason(status));
}

void Demuxer::open_format() {
  const AVInputFormat* kind = nullptr;
  ffmpeg::api().av_probe_input_buffer2(io_.get(), &kind, "", nullptr, 0, 0);
  check(0);
  if (kind == nullptr || ffmpeg::api().av_match_list(kind->name, kContainers, ',') <= 0) {
    fail("expected a video in MP4, MOV, Matroska, WebM, AVI, MPEG, FLV, ASF, Ogg or GIF, found {}",
         kind != nullptr && kind->long_name != nullptr ? kind->long_name : "other bytes");
  }
  AVFormatContext* format = ffmpeg::own(ffmpeg::api().avformat_alloc_context()).release();
  format->pb = io_.get();
  format->io_open = refuse_to_open;
  format->protocol_whitelist = ffmpeg::api().av_strdup("none");
  // It frees the context if it fails.
  const int status = ffmpeg::api().avformat_open_input(&format, "", kind, nullptr);
  format_.reset(format);
  check(status);
}

void Demuxer::find_stream() {
  const auto check_sizes = [&] {
    for (const AVStream* stream : streams_of(*format_)) {
      if (!is_video_stream(stream)) continue;
      check_frame_size(stream->codecpar->height, stream->codecpar->width);
    }
  };
  check_sizes();
  check(probe_streams(*format_));
  check_sizes();
  bool has_sound = false;
  for (AVStream* stream : streams_of(*format_)) {
    has_sound = has_sound || stream->codecpar->codec_type == AVMEDIA_TYPE_AUDIO;
    if (stream_ == nullptr && is_video_stream(stream)) {
      stream_ = stream;
    } else {
      stream->discard = AVDISCARD_ALL;
    }
  }
  if (stream_ == nullptr)
    fail("expected a video stream, found {}", has_sound ? "only audio" : "none");
  if (stream_->time_base.num <= 0 || stream_->time_base.den <= 0)
    fail("damaged: it has no time base");
}

bool Demuxer::lacks_pts() const {
  return ffmpeg::api().av_match_name(format_->iformat->name, "avi,asf") != 0;
}

double Demuxer::lead_in() const {
  if (stream_->start_time == AV_NOPTS_VALUE || format_->start_time == AV_NOPTS_VALUE) return 0;
  const double own = static_cast<double>(stream_->start_time) * av_q2d(stream_->time_base);
  const double lead = own - (static_cast<double>(format_->start_time) / AV_TIME_BASE);
  return lead > 1.0 / AV_TIME_BASE ? lead : 0;
}

std::optional<int64_t> Demuxer::claimed_end() const {
  const int64_t start = stream_->start_time == AV_NOPTS_VALUE ? 0 : stream_->start_time;
  if (stream_->duration > 0) return av_sat_add64(start, stream_->duration);
  if (format_->duration <= 0) return std::nullopt;
  return av_sat_add64(
      start, ffmpeg::api().av_rescale_q(format_->duration, {1, AV_TIME_BASE}, stream_->time_base));
}

int64_t Demuxer::usual_duration() const {
  const AVRational rate = ffmpeg::api().av_guess_frame_rate(format_.get(), stream_, nullptr);
  if (rate.num <= 0 || rate.den <= 0) return 1;
  return std::max<int64_t>(1, ffmpeg::api().av_rescale_q(1, av_inv_q(rate), stream_->time_base));
}

AVRational Demuxer::pixel_aspect(AVFrame& frame) const {
  return ffmpeg::api().av_guess_sample_aspect_ratio(format_.get(), stream_, &frame);
}

std::optional<int64_t> Demuxer::key_frame_before(int64_t ticks) const {
  // MPEG streams index only where they have been searched, and others only as far as they are read.
  if (clock_may_jump() ||
      ffmpeg::api().av_index_search_timestamp(stream_, ticks, AVSEEK_FLAG_ANY) < 0) {
    return std::nullopt;
  }
  const AVIndexEntry* entry =
      ffmpeg::api().avformat_index_get_entry_from_timestamp(stream_, ticks, AVSEEK_FLAG_BACKWARD);
  return entry == nullptr ? std::nullopt : std::optional(entry->timestamp);
}

const AVPacket* Demuxer::next() {
  while (true) {
    ffmpeg::api().av_packet_unref(packet_.get());
    const int64_t before = position_;
    const int status = ffmpeg::api().av_read_frame(format_.get(), packet_.get());
    // MPEG-TS returns EAGAIN after each stretch of bytes without a packet.
    if (status == AVERROR(EAGAIN) && position_ > before) continue;
    check(status == AVERROR_EOF ? 0 : status);
    if (status == AVERROR_EOF) return nullptr;
    if (packet_->stream_index != stream_->index || packet_->size == 0) continue;
    // FFmpeg guesses some of them, and its guesses do not fit the others.
    if (lacks_pts()) packet_->pts = AV_NOPTS_VALUE;
    return packet_.get();
  }
}

bool Demuxer::seek(int64_t ticks) {
  const int status =
      ffmpeg::api().av_seek_frame(format_.get(), stream_->index, ticks, AVSEEK_FLAG_BACKWARD);
  check(0);
  return status >= 0;
}

}  // namespace phasor

#endif
