#include "datasets/io/listing.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "platform/core/checksum.h"
#include "platform/core/error.h"
#include "platform/core/input_file.h"
#include "platform/core/log.h"
#include "platform/core/text.h"

namespace phasor {
namespace {

class Walk {
 public:
  Walk(const fs::path& out, FileVisitor visit) : visit_(std::move(visit)) {
    std::error_code unusable;  // Reported when the folder is written to.
    out_ = fs::canonical(out, unusable);
  }

  void add_source(const fs::path& source, bool keep_folder_name) {
    source_ = source;
    const fs::file_status status = status_of(source);
    if (fs::is_directory(status)) {
      const fs::path real = fs::canonical(source);
      if (real == out_) fail("{}: --out must be another folder than the source", source);
      add_folder(source, keep_folder_name ? real.filename() : fs::path());
    } else if (fs::is_regular_file(status)) {
      const fs::path real = fs::canonical(fs::absolute(source).parent_path());
      const bool walked = folders_.contains(real) && !is_junk_file(source);
      if (!walked && named_.insert(real / source.filename()).second) {
        visit_({source, source.filename(), true}, source);
      }
    } else {
      fail("{}: expected a file or a folder, found a pipe or a device; save it to a file", source);
    }
  }

 private:
  static fs::file_status status_of(const fs::path& path) {
    std::error_code error;
    const fs::file_status status = fs::status(path, error);
    if (error) {
      std::error_code ignored;
      fail("{}: cannot read {}: {}", path,
           fs::is_symlink(path, ignored) ? "what this links to" : "this source", error.message());
    }
    return status;
  }

  void add_folder(const fs::path& folder, const fs::path& name) {
    const fs::path real = fs::canonical(folder);
    if (real == out_ || !folders_.insert(real).second) return;
    std::error_code error;
    const fs::directory_iterator entries(folder, error);
    if (error) fail("{}: cannot list this folder: {}", folder, error.message());
    std::vector<std::string> leaves;
    for (const fs::directory_entry& entry : entries) leaves.push_back(entry.path().filename());
    std::ranges::sort(leaves);
    for (const std::string& leaf : leaves) {
      if (is_junk_file(leaf)) continue;
      const fs::path path = folder / leaf;
      const fs::file_status status = status_of(path);
      if (fs::is_directory(status)) {
        add_folder(path, name / leaf);
      } else if (fs::is_regular_file(status) && (named_.empty() || !named_.contains(real / leaf))) {
        visit_({path, name / leaf}, source_);
      }
    }
  }

  FileVisitor visit_;
  fs::path out_;
  fs::path source_;
  /// By their real paths: the folders walked, and the files named directly.
  std::set<std::string> folders_;
  std::set<std::string> named_;
};

}  // namespace

bool is_junk_file(const fs::path& path) {
  const std::string name = to_lower(path.filename().string());
  return name.starts_with('.') || name.starts_with("~$") || name.ends_with('~') ||
         name == "__macosx" || name == "thumbs.db" || name == "desktop.ini" ||
         name == "__pycache__" || name == "lost+found";
}

void visit_files(const std::vector<fs::path>& sources, const fs::path& out,
                 const FileVisitor& visit) {
  Walk walk(out, visit);
  for (const fs::path& source : sources) walk.add_source(source, sources.size() > 1);
}

std::vector<ListedFile> list_files(const std::vector<fs::path>& sources, const fs::path& out) {
  std::vector<ListedFile> files;
  visit_files(sources, out,
              [&](ListedFile file, const fs::path&) { files.push_back(std::move(file)); });
  return files;
}

std::string stamp_of(const fs::path& path) {
  constexpr int64_t kSamples = 64;
  constexpr int64_t kSampleBytes = int64_t{1} << 20;
  const InputFile file(path);
  const bool whole = file.size() <= kSamples * kSampleBytes;
  const int64_t bytes = whole ? kSampleBytes : kSampleBytes / 16;
  Checksum sum;
  for (int64_t i = 0; i < kSamples; ++i) {
    sum.add(file.read_up_to(whole ? i * bytes : (file.size() - bytes) * i / (kSamples - 1), bytes));
  }
  return fmt::format("{}-{}", file.size(), sum.hex());
}

void refuse_lfs_pointer(std::string_view head, const fs::path& path) {
  if (head.starts_with("version https://git-lfs.github.com/spec/")) {
    fail("{}: this is a Git LFS pointer, not the data; run `git lfs pull`", path);
  }
}

void FileList::add(const fs::path& path) {
  if (++count <= 3) first.push_back(path);
}

std::string FileList::text() const {
  const int64_t more = count - std::ssize(first);
  return fmt::format("{}{}", fmt::join(first, ", "),
                     more > 0 ? fmt::format(" and {} more", more) : "");
}

void FileList::warn_left_out(std::string_view why) const {
  if (count > 0) log::warn("left out, {}: {}", why, text());
}

}  // namespace phasor
