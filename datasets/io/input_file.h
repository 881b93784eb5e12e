#pragma once

#include <cstdint>
#include <string>

#include "platform/core/files.h"

namespace phasor {

/// An open file that several threads read at once. Every failure is a UserError.
class InputFile {
 public:
  explicit InputFile(fs::path path);
  InputFile(const InputFile&) = delete;
  InputFile& operator=(const InputFile&) = delete;
  ~InputFile();

  const fs::path& path() const { return path_; }
  int64_t size() const { return size_; }
  /// Exactly the bytes [offset, offset + count).
  std::string read(int64_t offset, int64_t count) const;
  /// Fewer than `count` bytes where the file ends first.
  std::string read_up_to(int64_t offset, int64_t count) const;

 private:
  fs::path path_;
  int descriptor_;
  int64_t size_ = 0;
};

}  // namespace phasor
