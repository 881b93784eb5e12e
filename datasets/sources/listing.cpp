#include "datasets/sources/listing.h"

#include <algorithm>
#include <set>

#include "platform/core/error.h"
#include "platform/core/text.h"

namespace phasor {
namespace {

class Walk {
 public:
  explicit Walk(const fs::path& out) {
    std::error_code unusable;  // Reported when the folder is written to.
    out_ = fs::canonical(out, unusable);
  }

  void add_source(const fs::path& source, bool keep_folder_name) {
    if (is_folder(source)) {
      const fs::path real = fs::canonical(source);
      if (real == out_) fail("{}: --out must be another folder than the source", source);
      add_folder(source, keep_folder_name ? real.filename() : fs::path());
    } else if (fs::is_regular_file(source)) {
      add_file({source, source.filename(), true},
               fs::canonical(fs::absolute(source).parent_path()));
    } else {
      fail("{}: expected a file or a folder, found a pipe or a device; save it to a file", source);
    }
  }

  std::vector<ListedFile> take() { return std::move(files_); }

 private:
  static bool is_folder(const fs::path& path) {
    std::error_code error;
    const fs::file_status status = fs::status(path, error);
    if (error) {
      std::error_code ignored;
      fail("{}: cannot read {}: {}", path,
           fs::is_symlink(path, ignored) ? "what this links to" : "this source", error.message());
    }
    return fs::is_directory(status);
  }

  void add_file(ListedFile file, const fs::path& real_folder) {
    if (seen_.insert(real_folder / file.path.filename()).second) files_.push_back(std::move(file));
  }

  void add_folder(const fs::path& folder, const fs::path& name) {
    const fs::path real = fs::canonical(folder);
    if (real == out_ || !seen_.insert(real).second) return;
    std::error_code error;
    const fs::directory_iterator entries(folder, error);
    if (error) fail("{}: cannot list this folder: {}", folder, error.message());
    std::vector<fs::path> paths(fs::begin(entries), fs::end(entries));
    std::ranges::sort(paths);
    for (const fs::path& path : paths) {
      if (is_litter(path)) continue;
      if (is_folder(path)) {
        add_folder(path, name / path.filename());
      } else if (fs::is_regular_file(path)) {
        add_file({path, name / path.filename()}, real);
      }
    }
  }

  fs::path out_;
  std::set<std::string> seen_;
  std::vector<ListedFile> files_;
};

}  // namespace

bool is_litter(const fs::path& path) {
  const std::string name = to_lower(path.filename().string());
  return name.starts_with('.') || name.starts_with("~$") || name.ends_with('~') ||
         name == "__macosx" || name == "thumbs.db" || name == "desktop.ini" ||
         name == "__pycache__" || name == "lost+found";
}

std::vector<ListedFile> list_files(const std::vector<fs::path>& sources, const fs::path& out) {
  Walk walk(out);
  for (const fs::path& source : sources) walk.add_source(source, sources.size() > 1);
  return walk.take();
}

}  // namespace phasor
