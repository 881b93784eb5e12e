#include "checkpoints/new_folder.h"

#include <vector>

#include "platform/core/error.h"

namespace phasor {
namespace {

/// Marks a folder as one that NewFolder has made.
constexpr const char* kMarker = ".unfinished";
constexpr const char* kLock = ".lock";

bool is_leftover(const fs::path& folder) {
  return fs::exists(folder / kMarker) || (fs::is_directory(folder) && fs::is_empty(folder));
}

// Without links, dots and a final slash, so that a sibling's name is this plus a suffix.
fs::path resolved(const fs::path& path) {
  std::error_code error;
  fs::path full = fs::absolute(path, error);
  if (!error) full = fs::weakly_canonical(full, error);
  if (error) fail("{}: cannot write here: {}", path, error.message());
  return full.has_filename() ? full : full.parent_path();
}

}  // namespace

void require_free_folder(const fs::path& path) {
  if (path.empty()) fail("expected the name of a folder to write, found an empty one");
  const fs::path full = resolved(path);
  if (fs::exists(full) && !(fs::is_directory(full) && fs::is_empty(full))) {
    fail("{}: already exists; name a new or empty folder, or remove this one", path);
  }
}

NewFolder::NewFolder(const fs::path& path) {
  require_free_folder(path);
  path_ = resolved(path);
  // Any other folder that is already there may be the user's.
  for (aside_ = partial_path(path_); fs::exists(aside_) && !is_leftover(aside_);)
    aside_ = partial_path(aside_);
  create_folder(aside_);
  write_file(aside_ / kMarker, "");
  lock_.emplace(aside_, 0, "another job is writing this folder");
  for (const fs::path& entry : std::vector<fs::path>(fs::directory_iterator(aside_), {})) {
    if (entry.filename() != kMarker && entry.filename() != kLock) fs::remove_all(entry);
  }
}

NewFolder::~NewFolder() {
  if (!lock_) return;
  lock_.reset();
  std::error_code ignored;
  fs::remove_all(aside_, ignored);
}

void NewFolder::commit() {
  publish(aside_, path_);
  lock_.reset();
  for (const char* name : {kLock, kMarker}) fs::remove(path_ / name);
}

}  // namespace phasor
