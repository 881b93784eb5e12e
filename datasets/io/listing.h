#pragma once

#include <functional>
#include <string>
#include <string_view>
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
/// nothing twice, and leaves out hidden files, junk files and the folder `out`.
std::vector<ListedFile> list_files(const std::vector<fs::path>& sources, const fs::path& out);

/// Takes a file, and the one of the sources that it was found in.
using FileVisitor = std::function<void(ListedFile file, const fs::path& source)>;

/// Visits what `list_files` lists. Its memory grows with the number of folders, not of files.
void visit_files(const std::vector<fs::path>& sources, const fs::path& out,
                 const FileVisitor& visit);

/// A checksum of a file's size and content. Hashing terabytes would delay every restart by hours,
/// so large files are sampled.
std::string stamp_of(const fs::path& path);

/// Refuses a file that starts with `head` if a clone without Git LFS left it in place of the data.
void refuse_lfs_pointer(std::string_view head, const fs::path& path);

/// A folder's name as the user wrote it, which for a link is not the name of its target.
inline std::string folder_name(const fs::path& folder) {
  return fs::absolute(folder / ".").lexically_normal().parent_path().filename();
}

/// Whether a file is hidden, or was left by the system or an editor, such as Thumbs.db.
bool is_junk_file(const fs::path& path);

/// Counts files for a message, and remembers the first few.
struct FileList {
  int64_t count = 0;
  std::vector<fs::path> first;

  void add(const fs::path& path);
  /// Such as `"a", "b", "c" and 7 more`.
  std::string text() const;
  /// Says nothing without files.
  void warn_left_out(std::string_view why) const;
};

}  // namespace phasor
