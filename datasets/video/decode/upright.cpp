#include "datasets/video/decode/upright.h"

#ifdef PHASOR_FFMPEG

#include <cmath>

#include "datasets/image/codecs/orientation.h"
#include "datasets/image/geometry.h"
#include "datasets/io/bytes.h"
#include "datasets/video/decode/demuxer.h"
#include "platform/core/error.h"

namespace phasor {
namespace {

/// The result is the same on every processor, and so is a data set's fingerprint.
constexpr int kScalerFlags = SWS_BICUBIC | SWS_ACCURATE_RND | SWS_BITEXACT | SWS_FULL_CHR_H_INT;
/// Past some 40, the scaler works in two stages, and the second ignores the colour matrix.
constexpr int64_t kMostReduction = 32;
constexpr int kFixedOne = 1 << 16;

/// The display matrix sends (x, y) to (ax + cy, bx + dy). Other angles go to the nearest right one.
Orientation orientation_of(const AVFrame& frame) {
  const AVFrameSideData* data =
      ffmpeg::api().av_frame_get_side_data(&frame, AV_FRAME_DATA_DISPLAYMATRIX);
  if (data == nullptr || data->size < 9 * sizeof(int32_t)) return {};
  const std::string_view matrix(reinterpret_cast<const char*>(data->data), data->size);
  const auto at = [&](size_t index) -> int64_t { return number_at<int32_t>(matrix, index); };
  const int64_t a = at(0);
  const int64_t b = at(1);
  const int64_t c = at(3);
  const int64_t d = at(4);
  if (std::abs(b) > std::abs(a)) return {true, c < 0, b < 0};
  return {false, a < 0, d < 0};
}

}  // namespace

Extent upright_size(const AVFrame& frame, AVRational pixel_aspect) {
  Extent size{frame.height, frame.width};
  if (pixel_aspect.num > 0 && pixel_aspect.den > 0) {
    size.columns = std::max<int64_t>(
        1, ffmpeg::api().av_rescale(frame.width, pixel_aspect.num, pixel_aspect.den));
  }
  check_frame_size(size.rows, size.columns);
  return orientation_of(frame).applied_to(size);
}

ffmpeg::Owned<AVFrame> UprightRenderer::to_rgb(const AVFrame& frame, Extent size) {
  // The scaler writes past the end of a row, so it gets FFmpeg's padded rows.
  ffmpeg::Owned<AVFrame> rgb = ffmpeg::own(ffmpeg::api().av_frame_alloc());
  rgb->format = AV_PIX_FMT_RGB24;
  rgb->height = static_cast<int>(size.rows);
  rgb->width = static_cast<int>(size.columns);
  if (ffmpeg::api().av_frame_get_buffer(rgb.get(), 0) < 0) throw std::bad_alloc();
  scaler_.reset(ffmpeg::api().sws_getCachedContext(
      scaler_.release(), frame.width, frame.height, static_cast<AVPixelFormat>(frame.format),
      rgb->width, rgb->height, AV_PIX_FMT_RGB24, kScalerFlags, nullptr, nullptr, nullptr));
  if (!scaler_) {
    fail("its frames of {} by {} pixels cannot be converted to RGB", frame.width, frame.height);
  }
  if (frame.colorspace == AVCOL_SPC_YCGCO || frame.colorspace > AVCOL_SPC_BT2020_CL)
    fail("its colour matrix, number {} of H.273, cannot be converted to RGB",
         static_cast<int>(frame.colorspace));
  const int* matrix = ffmpeg::api().sws_getCoefficients(frame.colorspace);
  ffmpeg::api().sws_setColorspaceDetails(scaler_.get(), matrix,
                                         frame.color_range == AVCOL_RANGE_JPEG ? 1 : 0, matrix, 1,
                                         0, kFixedOne, kFixedOne);
  const int rows = ffmpeg::api().sws_scale(scaler_.get(), frame.data, frame.linesize, 0,
                                           frame.height, rgb->data, rgb->linesize);
  if (rows < 0) fail("its frames cannot be converted to RGB: {}", ffmpeg::reason(rows));
  return rgb;
}

Image UprightRenderer::render(const AVFrame& frame, Extent size) {
  const Orientation turn = orientation_of(frame);
  const Extent least =
      turn.applied_to(Extent{frame.height, frame.width}.in_tiles({kMostReduction, kMostReduction}));
  if (size.rows < least.rows || size.columns < least.columns)
    return resize(render(frame, {std::max(2 * size.rows, least.rows),
                                 std::max(2 * size.columns, least.columns)}),
                  size, Filter::Bicubic);
  const ffmpeg::Owned<AVFrame> rgb = to_rgb(frame, turn.applied_to(size));
  return upright(rgb->data[0], turn.applied_to(size), rgb->linesize[0], turn);
}

}  // namespace phasor

#endif
