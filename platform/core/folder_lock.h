#pragma once

#include "platform/core/files.h"

namespace phasor {

/// Knows a folder by the `.lock` file in it, which it creates. While one lives, this process writes
/// nothing under that path once the folder has been moved or removed, since another job may have
/// taken its name.
class FolderGuard {
 public:
  explicit FolderGuard(const fs::path& folder);
  FolderGuard(const FolderGuard&) = delete;
  FolderGuard& operator=(const FolderGuard&) = delete;
  ~FolderGuard();

 private:
  friend class FolderLock;
  int descriptor_ = -1;
};

/// Whether `path` lies in a guarded folder that has been moved or removed.
bool is_in_lost_folder(const fs::path& path);
/// Makes that a UserError. `OutputFile`, `publish` and `create_folder` call it.
void require_same_folder(const fs::path& path);

/// Guards a folder, and keeps other processes out of it. It ends with its process. On a file system
/// without `flock` it keeps nobody out.
class FolderLock {
 public:
  /// Refuses with `busy` if the folder stays locked for `wait_seconds`.
  FolderLock(const fs::path& folder, double wait_seconds, std::string_view busy);

 private:
  FolderGuard guard_;
};

}  // namespace phasor
