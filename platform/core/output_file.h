#pragma once

#include <string_view>

#include "platform/core/files.h"

namespace phasor {

/// A file that is written front to back, without a buffer: once `write` returns, other processes
/// see the bytes, and killing this one does not lose them. A failed write, as on a full disk,
/// throws std::system_error.
class OutputFile {
 public:
  enum class Mode { Replace, Append };

  OutputFile(fs::path path, Mode mode);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  void write(std::string_view bytes);
  /// Returns once the disk has all that was written.
  void sync();

 private:
  fs::path path_;
  int descriptor_;
};

}  // namespace phasor
