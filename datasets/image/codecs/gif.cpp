#include <gif_lib.h>

#include <vector>

#include "datasets/image/codecs/decoders.h"
#include "platform/core/error.h"

namespace phasor {
namespace {

[[noreturn]] void refuse_gif(int code) {
  const char* reason = GifErrorString(code);
  fail("a damaged GIF: {}", reason != nullptr ? reason : "it holds no image");
}

void require_ok(const GifFileType& gif, int status) {
  if (status != GIF_OK) refuse_gif(gif.Error);
}

/// Reads up to the first frame's pixels, and returns the index of what it does not cover.
GifByteType find_frame(GifFileType& gif) {
  GifByteType background = 0;
  for (GifRecordType type{};;) {
    require_ok(gif, DGifGetRecordType(&gif, &type));
    if (type == IMAGE_DESC_RECORD_TYPE) break;
    if (type != EXTENSION_RECORD_TYPE) refuse_gif(0);
    int code = 0;
    GifByteType* block = nullptr;
    require_ok(gif, DGifGetExtension(&gif, &code, &block));
    const bool is_transparent =
        code == GRAPHICS_EXT_FUNC_CODE && block != nullptr && block[0] == 4 && (block[1] & 1) != 0;
    if (is_transparent) background = block[4];
    while (block != nullptr) require_ok(gif, DGifGetExtensionNext(&gif, &block));
  }
  require_ok(gif, DGifGetImageDesc(&gif));
  return background;
}

std::vector<int> stored_rows(const GifImageDesc& frame) {
  std::vector<int> rows;
  using Passes = std::vector<std::pair<int, int>>;
  for (const auto& [first, step] :
       frame.Interlace ? Passes{{0, 8}, {4, 8}, {2, 4}, {1, 2}} : Passes{{0, 1}}) {
    for (int y = first; y < frame.Height; y += step) rows.push_back(y);
  }
  return rows;
}

}  // namespace

Image decode_gif(std::string_view bytes) {
  const auto read = [](GifFileType* file, GifByteType* into, int count) {
    auto& left = *static_cast<std::string_view*>(file->UserData);
    const size_t copied = left.copy(reinterpret_cast<char*>(into), count);
    left.remove_prefix(copied);
    return static_cast<int>(copied);
  };
  const auto close = [](GifFileType* file) { DGifCloseFile(file, nullptr); };
  int code = 0;
  const std::unique_ptr<GifFileType, decltype(close)> gif(DGifOpen(&bytes, read, &code));
  if (!gif) refuse_gif(code);
  const GifByteType background = find_frame(*gif);
  const GifImageDesc& frame = gif->Image;
  checked_size(frame.Height, frame.Width);
  const Extent size = checked_size(std::max(gif->SHeight, frame.Top + frame.Height),
                                   std::max(gif->SWidth, frame.Left + frame.Width));
  std::vector<GifByteType> indices(size.area(), background);
  for (const int y : stored_rows(frame)) {
    require_ok(*gif, DGifGetLine(gif.get(), &indices[((frame.Top + y) * size.columns) + frame.Left],
                                 frame.Width));
  }
  const ColorMapObject* palette = frame.ColorMap != nullptr ? frame.ColorMap : gif->SColorMap;
  Image image(size);
  uint8_t* pixel = image.row(0);
  for (const GifByteType index : indices) {
    GifColorType colour{index, index, index};
    if (palette != nullptr)
      colour = index < palette->ColorCount ? palette->Colors[index] : GifColorType{};
    pixel = std::ranges::copy(std::array{colour.Red, colour.Green, colour.Blue}, pixel).out;
  }
  return image;
}

}  // namespace phasor
