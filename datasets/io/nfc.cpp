#include "datasets/io/nfc.h"

#include <unicode/bytestream.h>
#include <unicode/normalizer2.h>

#include <stdexcept>

namespace phasor {
namespace {

std::string normalized(std::string_view text, const icu::Normalizer2* (*form)(UErrorCode&)) {
  std::string out;
  const auto size = static_cast<int32_t>(text.size());
  icu::StringByteSink<std::string> sink(&out, size);
  UErrorCode status = U_ZERO_ERROR;
  if (const icu::Normalizer2* normalizer = form(status))
    normalizer->normalizeUTF8(0, icu::StringPiece(text), sink, nullptr, status);
  if (status > U_ZERO_ERROR) throw std::runtime_error(u_errorName(status));
  return out;
}

}  // namespace

std::string to_nfc(std::string_view text) {
  return normalized(text, icu::Normalizer2::getNFCInstance);
}

std::string to_nfd(std::string_view text) {
  return normalized(text, icu::Normalizer2::getNFDInstance);
}

}  // namespace phasor
