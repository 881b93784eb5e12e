#include "checkpoints/formats/digest.h"

#include <utility>

namespace phasor {

void FileDigester::add(std::string_view bytes) {
  while (!bytes.empty()) {
    const std::string_view part =
        bytes.substr(0, FileDigest::kBlockBytes - (digest_.bytes % FileDigest::kBlockBytes));
    whole_.add(part);
    block_.add(part);
    digest_.bytes += part.size();
    bytes.remove_prefix(part.size());
    if (digest_.bytes % FileDigest::kBlockBytes == 0) {
      digest_.blocks += std::exchange(block_, Checksum()).hex();
    }
  }
}

FileDigest FileDigester::finish() {
  if (digest_.bytes % FileDigest::kBlockBytes != 0) digest_.blocks += block_.hex();
  digest_.checksum = whole_.hex();
  return std::move(digest_);
}

}  // namespace phasor
