#include "checkpoints/new_folder.h"

#include "platform/core/error.h"

namespace phasor {
namespace {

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
  // A folder that is already there may be the user's.
  for (aside_ = partial_path(path_); fs::exists(aside_);) aside_ = partial_path(aside_);
  create_folder(aside_);
}

NewFolder::~NewFolder() {
  std::error_code ignored;
  fs::remove_all(aside_, ignored);
}

}  // namespace phasor
