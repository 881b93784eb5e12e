#pragma once

#include "platform/core/files.h"

namespace phasor {

/// Keeps other processes out of a folder, which it creates. It ends with its process. On a file
/// system without `flock` it keeps nobody out.
class FolderLock {
 public:
  /// Refuses with `busy` if the folder stays locked for `wait_seconds`.
  FolderLock(const fs::path& folder, double wait_seconds, std::string_view busy);
  FolderLock(const FolderLock&) = delete;
  FolderLock& operator=(const FolderLock&) = delete;
  ~FolderLock();

 private:
  int descriptor_ = -1;
};

}  // namespace phasor
