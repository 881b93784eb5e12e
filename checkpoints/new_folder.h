#pragma once

#include "platform/core/files.h"

namespace phasor {

/// A folder that appears whole or not at all. Files go into `aside()`; `commit` syncs them and
/// gives the folder its name. Without a commit, what was written is removed.
class NewFolder {
 public:
  /// Refuses a `path` that already holds something.
  explicit NewFolder(const fs::path& path);
  NewFolder(const NewFolder&) = delete;
  NewFolder& operator=(const NewFolder&) = delete;
  ~NewFolder();

  const fs::path& aside() const { return aside_; }
  void commit() { publish(aside_, path_); }

 private:
  fs::path path_;
  fs::path aside_;
};

/// NewFolder's refusal alone, to be had before long work.
void require_free_folder(const fs::path& path);

}  // namespace phasor
