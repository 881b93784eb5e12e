#pragma once

#include <memory>
#include <mutex>
#include <string>

#include "platform/core/output_file.h"

namespace phasor {

/// A file that grows while a job runs, and that a full disk neither tears nor leaves with a gap:
/// what it was given since the last `sync` is written again if that failed.
class LogFile {
 public:
  /// Goes on where the file ends, or creates it.
  explicit LogFile(fs::path path);

  /// Other processes see the bytes at once. A failure only warns.
  void append(std::string_view bytes);
  /// Returns once the disk has all that was appended. Another thread may call it.
  void sync();

 private:
  std::unique_ptr<OutputFile> opened() const;

  fs::path path_;
  std::mutex mutex_;
  std::unique_ptr<OutputFile> file_;  // null after a failure
  uint64_t synced_bytes_;
  std::string unsynced_;
};

}  // namespace phasor
