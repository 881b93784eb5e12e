#include <tiffio.h>

#include <array>
#include <cstdio>
#include <cstring>
#include <vector>

#include "datasets/image/codecs/decoders.h"
#include "datasets/image/codecs/orientation.h"
#include "platform/core/error.h"

namespace phasor {
namespace {

/// One strip may hold all of the largest image, in three colours of 16 bits.
constexpr int64_t kMostTiffAllocation = 6 * kMaxImagePixels;

/// Bytes in memory, as a file for libtiff.
class TiffFile {
 public:
  explicit TiffFile(std::string_view bytes) : bytes_(bytes) {
    const std::unique_ptr<TIFFOpenOptions, void (*)(TIFFOpenOptions*)> options(
        TIFFOpenOptionsAlloc(), TIFFOpenOptionsFree);
    if (!options) throw std::bad_alloc();
    TIFFOpenOptionsSetMaxSingleMemAlloc(options.get(), kMostTiffAllocation);
    TIFFOpenOptionsSetErrorHandlerExtR(options.get(), note, this);
    TIFFOpenOptionsSetWarningHandlerExtR(
        options.get(), [](TIFF*, void*, const char*, const char*, va_list) { return 1; }, nullptr);
    tiff_ = TIFFClientOpenExt(
        "", "r", this, read, [](thandle_t, void*, tmsize_t) { return tmsize_t{-1}; }, seek,
        [](thandle_t) { return 0; },
        [](thandle_t self) -> toff_t { return static_cast<TiffFile*>(self)->bytes_.size(); },
        nullptr, nullptr, options.get());
    if (tiff_ == nullptr) refuse();
  }
  TiffFile(const TiffFile&) = delete;
  TiffFile& operator=(const TiffFile&) = delete;
  ~TiffFile() { TIFFClose(tiff_); }

  TIFF* get() const { return tiff_; }
  [[noreturn]] void refuse() const { fail("a damaged TIFF: {}", error_.data()); }

 private:
  static int note(TIFF* /*tiff*/, void* self, const char* /*module*/, const char* format,
                  va_list arguments) {
    auto& error = static_cast<TiffFile*>(self)->error_;
    std::vsnprintf(error.data(), error.size(), format, arguments);
    return 1;
  }

  static tmsize_t read(thandle_t self, void* into, tmsize_t count) {
    TiffFile& file = *static_cast<TiffFile*>(self);
    if (file.at_ >= file.bytes_.size()) return 0;
    const size_t copied = file.bytes_.copy(static_cast<char*>(into), count, file.at_);
    file.at_ += copied;
    return static_cast<tmsize_t>(copied);
  }

  static toff_t seek(thandle_t self, toff_t offset, int whence) {
    TiffFile& file = *static_cast<TiffFile*>(self);
    file.at_ = offset + (whence == SEEK_SET   ? 0
                         : whence == SEEK_CUR ? file.at_
                                              : file.bytes_.size());
    return file.at_;
  }

  std::string_view bytes_;
  toff_t at_ = 0;
  std::array<char, 256> error_{};
  TIFF* tiff_ = nullptr;
};

/// Takes the place of libtiff's conversion, and keeps all 16 bits.
void put_grey16(TIFFRGBAImage* /*image*/, uint32_t* to, uint32_t /*x*/, uint32_t /*y*/,
                uint32_t columns, uint32_t rows, int32_t from_skip, int32_t to_skip,
                unsigned char* from) {  // NOLINT(readability-non-const-parameter): libtiff's type
  for (int64_t y = 0; y < rows; ++y) {
    for (int64_t x = 0; x < columns; ++x) {
      uint16_t value = 0;
      std::memcpy(&value, from + (2 * ((y * (int64_t{columns} + from_skip)) + x)), 2);
      to[(y * (int64_t{columns} + to_skip)) + x] = value;
    }
  }
}

/// Has libtiff leave colours as they are, where it would multiply them by their alpha.
void drop_tiff_alpha(TIFF* tiff) {
  uint16_t count = 0;
  const uint16_t* stated = nullptr;
  if (TIFFGetField(tiff, TIFFTAG_EXTRASAMPLES, &count, &stated) == 0) return;
  std::vector<uint16_t> kinds(count, EXTRASAMPLE_ASSOCALPHA);
  TIFFSetField(tiff, TIFFTAG_EXTRASAMPLES, count, kinds.data());
}

}  // namespace

Image decode_tiff(std::string_view bytes) {
  const TiffFile file(bytes);
  uint16_t format = 0;
  TIFFGetFieldDefaulted(file.get(), TIFFTAG_SAMPLEFORMAT, &format);
  if (format == SAMPLEFORMAT_INT || format == SAMPLEFORMAT_IEEEFP)
    fail("a TIFF of signed or real numbers; expected unsigned ones of up to 16 bits");
  drop_tiff_alpha(file.get());
  TIFFRGBAImage reader{};
  std::array<char, 1024> reason{};
  if (TIFFRGBAImageBegin(&reader, file.get(), /*stop=*/1, reason.data()) == 0)
    fail("a TIFF of a kind that is not read: {}", reason.data());
  const std::unique_ptr<TIFFRGBAImage, void (*)(TIFFRGBAImage*)> end(&reader, TIFFRGBAImageEnd);
  Image image(checked_size(reader.height, reader.width));
  // libtiff only mirrors, and cannot swap rows and columns.
  reader.req_orientation = reader.orientation;
  const bool is_grey16 = reader.photometric == PHOTOMETRIC_MINISBLACK &&
                         reader.bitspersample == 16 && reader.samplesperpixel == 1;
  if (is_grey16) reader.put.contig = put_grey16;
  std::vector<uint32_t> values(image.size().area());
  if (TIFFRGBAImageGet(&reader, values.data(), reader.width, reader.height) == 0) file.refuse();
  const int shift = is_grey16 && std::ranges::max(values) > 255 ? 8 : 0;
  uint8_t* pixel = image.row(0);
  for (const uint32_t value : values) {
    for (int c = 0; c < 3; ++c) *pixel++ = value >> (is_grey16 ? shift : 8 * c);
  }
  return upright(std::move(image), Orientation::numbered(reader.orientation));
}

}  // namespace phasor
