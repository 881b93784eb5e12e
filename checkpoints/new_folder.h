#pragma once

#include <optional>

#include "platform/core/folder_lock.h"

namespace phasor {

/// A folder that appears whole or not at all. Files go into `aside()`; `commit` syncs them and
/// gives the folder its name. Without a commit, what was written is removed: at once, or after a
/// kill by the next attempt.
class NewFolder {
 public:
  /// Refuses a `path` that already holds something.
  explicit NewFolder(const fs::path& path);
  NewFolder(const NewFolder&) = delete;
  NewFolder& operator=(const NewFolder&) = delete;
  ~NewFolder();

  const fs::path& aside() const { return aside_; }
  void commit();

 private:
  fs::path path_;
  fs::path aside_;
  std::optional<FolderLock> lock_;  // until the commit
};

/// NewFolder's refusal alone, to be had before long work.
void require_free_folder(const fs::path& path);

}  // namespace phasor
