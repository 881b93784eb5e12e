#pragma once

#include <vector>

#include "platform/core/files.h"

namespace phasor {

struct ListedFile {
  fs::path path;
  /// The path below the folder that the user named, or the name of a file that they named. With
  /// several sources, a folder's own name comes first.
  fs::path name;
  bool named_directly = false;
};

/// The files in `sources`, in that order, and within a folder sorted by path. Follows links, lists
/// nothing twice, and leaves out hidden files, litter and the folder `out`.
std::vector<ListedFile> list_files(const std::vector<fs::path>& sources, const fs::path& out);

/// Whether a file is hidden, or was left by the system or an editor, such as Thumbs.db.
bool is_litter(const fs::path& path);

}  // namespace phasor
