#pragma once

#include "platform/core/files.h"

namespace phasor {

/// Identifies a folder by the inode of its `.lock` file, which it creates. If the folder is moved
/// or removed while the guard lives, this process writes nothing more under that path, since
/// another job may have taken the name.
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
/// Throws a UserError if `is_in_lost_folder`. `OutputFile`, `publish` and `create_folder` call it.
void require_same_folder(const fs::path& path);

/// A `FolderGuard` with an exclusive `flock`, which is released when its process ends. On a file
/// system without `flock` it only warns.
class FolderLock {
 public:
  /// Refuses with `busy` if the folder stays locked for `wait_seconds`.
  FolderLock(const fs::path& folder, double wait_seconds, std::string_view busy);

 private:
  FolderGuard guard_;
};

}  // namespace phasor
