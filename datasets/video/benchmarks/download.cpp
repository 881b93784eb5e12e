#include "datasets/video/benchmarks/download.h"

#include <fmt/ranges.h>
#include <fnmatch.h>

#include <algorithm>

#include "datasets/io/listing.h"
#include "platform/core/error.h"
#include "platform/core/text.h"

namespace phasor {
namespace {

std::vector<fs::path> entries_matching(const fs::path& folder, const std::string& pattern) {
  std::vector<fs::path> found;
  std::error_code no_folder;
  for (const auto& entry : fs::directory_iterator(folder, no_folder)) {
    const std::string name = to_lower(entry.path().filename().string());
    if (!is_junk_file(name) && fnmatch(to_lower(pattern).c_str(), name.c_str(), 0) == 0)
      found.push_back(entry.path());
  }
  std::ranges::sort(found);
  return found;
}

}  // namespace

std::vector<fs::path> files_matching(const fs::path& folder,
                                     const std::vector<std::string>& patterns) {
  for (const std::string& pattern : patterns) {
    std::vector<fs::path> found{folder};
    for (const std::string& part : split(pattern, '/')) {
      if (!found.empty()) found = entries_matching(found.front(), part);
    }
    if (!found.empty()) return found;
  }
  return {};
}

Download::Download(const fs::path& path, const std::vector<std::string>& patterns) {
  if (!is_on_disk(path)) fail("{}: no such file or folder", path);
  std::vector<std::string> anywhere = patterns;
  for (const std::string& pattern : patterns) anywhere.push_back(fs::path(pattern).filename());
  files_ = fs::is_directory(path) ? files_matching(path, anywhere) : std::vector{path};
  if (files_.empty()) {
    fail("{}: expected questions in {}; found none", path, fmt::join(patterns, " or "));
  }
  const fs::path folder = fs::absolute(files_.front()).lexically_normal().parent_path();
  const auto names_this_folder = [&](const std::string& pattern) {
    return to_lower(fs::path(pattern).parent_path().filename().string()) ==
           to_lower(folder.filename().string());
  };
  if (std::ranges::any_of(patterns, names_this_folder)) roots_.push_back(folder.parent_path());
  roots_.push_back(folder);
}

std::vector<Annotation> Download::records() const {
  std::vector<Annotation> all;
  for (const fs::path& file : files_)
    std::ranges::move(read_annotations(file), std::back_inserter(all));
  return all;
}

fs::path Download::locate(const std::vector<std::string>& folders,
                          const std::vector<std::string>& names) const {
  for (const fs::path& root : roots_) {
    for (const std::string& folder : folders) {
      for (const std::string& name : names) {
        const fs::path path = root / folder / name;
        if (is_on_disk(path)) return path.lexically_normal();
      }
    }
  }
  return (root() / folders.front() / names.front()).lexically_normal();
}

}  // namespace phasor
