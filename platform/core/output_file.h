#pragma once

#include <string_view>

#include "platform/core/files.h"

namespace phasor {

/// A file that is written front to back, without a buffer: once `write` returns, other processes
/// see the bytes, and killing this one does not lose them. Failures throw as
/// `throw_storage_error` does.
class OutputFile {
 public:
  enum class Mode { Replace, Append };

  OutputFile(fs::path path, Mode mode);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  /// Without `close`, written bytes may not have reached the disk.
  ~OutputFile();

  void write(std::string_view bytes);
  /// fsyncs and closes. NFS reports a full quota only here.
  void close();

 private:
  fs::path path_;
  int descriptor_ = -1;
};

}  // namespace phasor
