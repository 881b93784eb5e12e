#include <webp/demux.h>

#include "datasets/image/codecs/decoders.h"
#include "datasets/io/bytes.h"
#include "platform/core/error.h"

namespace phasor {

// The decoder of animations reads still images too.
Image decode_webp(std::string_view bytes) {
  const WebPData data{unsigned_data(bytes), bytes.size()};
  const std::unique_ptr<WebPDemuxer, void (*)(WebPDemuxer*)> header(WebPDemux(&data),
                                                                    WebPDemuxDelete);
  if (!header) fail("a damaged or truncated WebP");
  Image image(checked_size(WebPDemuxGetI(header.get(), WEBP_FF_CANVAS_HEIGHT),
                           WebPDemuxGetI(header.get(), WEBP_FF_CANVAS_WIDTH)));
  const std::unique_ptr<WebPAnimDecoder, void (*)(WebPAnimDecoder*)> decoder(
      WebPAnimDecoderNew(&data, nullptr), WebPAnimDecoderDelete);
  uint8_t* rgba = nullptr;
  int time = 0;
  if (!decoder || WebPAnimDecoderGetNext(decoder.get(), &rgba, &time) == 0) fail("a damaged WebP");
  for (int64_t i = 0; i < image.size().area(); ++i)
    std::copy_n(rgba + (4 * i), 3, image.row(0) + (3 * i));
  return image;
}

}  // namespace phasor
