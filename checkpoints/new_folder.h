#pragma once

#include <optional>

#include "platform/core/folder_lock.h"

namespace phasor {

/// Creates a folder atomically. Files go into `aside()`; `commit` fsyncs them and renames the
/// folder. Without a commit they are removed: at once, or after a kill by the next attempt.
class NewFolder {
 public:
  /// Refuses a `path` that already holds something.
  explicit NewFolder(const fs::path& path);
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
