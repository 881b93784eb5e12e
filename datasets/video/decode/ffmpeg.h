#pragma once

#ifdef PHASOR_FFMPEG

#include <array>
#include <memory>
#include <new>
#include <string>

extern "C" {
#include <libavcodec/avcodec.h>
#include <libavformat/avformat.h>
#include <libavutil/avstring.h>
#include <libswscale/swscale.h>
}

static_assert(LIBAVCODEC_VERSION_INT >= AV_VERSION_INT(60, 31, 0),
              "FFmpeg 6.1 or newer is needed; -DPHASOR_FFMPEG=OFF builds without it");

// clang-format off
#define PHASOR_FFMPEG_FUNCTIONS(X) \
  X(av_dict_free) X(av_dict_set_int) X(av_frame_alloc) X(av_frame_free) X(av_frame_get_buffer) \
  X(av_frame_get_side_data) X(av_free) X(av_guess_frame_rate) X(av_guess_sample_aspect_ratio) \
  X(av_index_search_timestamp) X(av_log_set_level) X(av_malloc) X(av_match_list) \
  X(av_match_name) X(av_packet_alloc) X(av_packet_free) X(av_packet_unref) \
  X(av_probe_input_buffer2) X(av_read_frame) X(av_rescale) X(av_rescale_q) X(av_seek_frame) \
  X(av_strdup) X(av_strerror) X(avcodec_alloc_context3) X(avcodec_find_decoder) \
  X(avcodec_flush_buffers) X(avcodec_free_context) X(avcodec_get_name) X(avcodec_open2) \
  X(avcodec_parameters_to_context) X(avcodec_receive_frame) X(avcodec_send_packet) \
  X(avformat_alloc_context) X(avformat_close_input) X(avformat_find_stream_info) \
  X(avformat_index_get_entry_from_timestamp) X(avformat_open_input) X(avio_alloc_context) \
  X(avio_context_free) X(sws_freeContext) X(sws_getCachedContext) X(sws_getCoefficients) \
  X(sws_scale) X(sws_setColorspaceDetails)
// clang-format on

/// FFmpeg's functions, and owners of its handles.
namespace phasor::ffmpeg {

struct Api {
// NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is a name
#define PHASOR_DECLARE(name) decltype(&::name) name = nullptr;
  PHASOR_FFMPEG_FUNCTIONS(PHASOR_DECLARE)  // NOLINT(readability-identifier-naming): FFmpeg's
#undef PHASOR_DECLARE
};

/// The first call loads the libraries, or throws `NoVideoDecoder`. They bring some 50 others with
/// them, so linking them would slow down every start of the program.
const Api& api();

struct Free {
  void operator()(AVFormatContext* format) const { api().avformat_close_input(&format); }
  void operator()(AVCodecContext* codec) const { api().avcodec_free_context(&codec); }
  void operator()(AVPacket* packet) const { api().av_packet_free(&packet); }
  void operator()(AVFrame* frame) const { api().av_frame_free(&frame); }
  void operator()(AVDictionary* options) const { api().av_dict_free(&options); }
  void operator()(SwsContext* scaler) const { api().sws_freeContext(scaler); }
  void operator()(AVIOContext* io) const {
    api().av_free(io->buffer);
    api().avio_context_free(&io);
  }
};

template <class T>
using Owned = std::unique_ptr<T, Free>;

/// Takes what an allocating call returned.
template <class T>
Owned<T> own(T* handle) {
  if (handle == nullptr) throw std::bad_alloc();
  return Owned<T>(handle);
}

inline std::string reason(int status) {
  std::array<char, AV_ERROR_MAX_STRING_SIZE> text{};
  api().av_strerror(status, text.data(), text.size());
  return text.data();
}

}  // namespace phasor::ffmpeg

#endif
