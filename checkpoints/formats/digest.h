#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "platform/core/checksum.h"

namespace phasor {

/// What a manifest records about a file.
struct FileDigest {
  static constexpr uint64_t kBlockBytes = 1 << 20;
  static constexpr size_t kDigits = 16;

  uint64_t bytes = 0;
  std::string checksum;
  /// The checksum of each block, one after the other, so that a read checks just what it touches.
  std::string blocks;
};

/// Takes a file's bytes from front to back.
class FileDigester {
 public:
  void add(std::string_view bytes);
  FileDigest finish();

 private:
  FileDigest digest_;
  Checksum whole_;
  Checksum block_;
};

}  // namespace phasor
