#include <set>

#include "datasets/image/dense/readers.h"
#include "datasets/image/readers/file_kinds.h"
#include "datasets/io/file_names.h"
#include "datasets/io/listing.h"
#include "platform/core/error.h"
#include "platform/core/log.h"
#include "platform/core/text.h"
#include "platform/train/batch.h"

namespace phasor {
namespace {

constexpr uint64_t kMostNamesBytes = 1 << 20;

/// The entry with this name in any letter case, or an empty path.
fs::path entry_called(const fs::path& folder, std::string_view name) {
  std::error_code none;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, none)) {
    if (to_lower(entry.path().filename().string()) == name) return entry.path();
  }
  return {};
}

struct FolderPair {
  fs::path images;
  fs::path masks;
};

FolderPair find_folders(const std::vector<fs::path>& sources) {
  if (sources.size() > 2)
    fail("expected one folder, or those of the images and of the masks; found {}", sources.size());
  for (const fs::path& source : sources) {
    if (!fs::is_directory(source))
      fail("{}: expected a folder{}", source,
           fs::exists(source) ? "; unpack an archive first" : ", found nothing");
  }
  if (sources.size() == 2) return {sources[0], sources[1]};
  const fs::path inner = entry_called(sources.at(0), "adechallengedata2016");
  const fs::path& root = inner.empty() ? sources[0] : inner;
  FolderPair pair{entry_called(root, "images"), entry_called(root, "annotations")};
  if (pair.masks.empty()) pair.masks = entry_called(root, "masks");
  if (pair.images.empty() || pair.masks.empty())
    fail(
        "{}: expected the folders images and annotations in it; or name two folders, the images' "
        "and the masks'",
        root);
  return pair;
}

std::vector<int64_t> values_listed(std::string_view option, const std::string& text) {
  const auto number = [&](std::string_view digits) {
    const auto value = parse_number<uint16_t>(digits);
    if (!value)
      fail("{} {}: expected values from 0 to 65535 and ranges of them, as in 7,8,11-13", option,
           text);
    return int64_t{*value};
  };
  std::set<int64_t> values;
  for (const std::string& item : split(text, ',')) {
    const size_t dash = item.find('-');
    const int64_t first = number(trim(std::string_view(item).substr(0, dash)));
    const int64_t last =
        dash == std::string::npos ? first : number(trim(std::string_view(item).substr(dash + 1)));
    if (last < first) fail("{} {}: the range {} ends before it starts", option, text, item);
    for (int64_t value = first; value <= last; ++value) values.insert(value);
  }
  return {values.begin(), values.end()};
}

/// ADE20k's table has a head line, and the name and its synonyms in its last column.
std::vector<std::string> names_in(const fs::path& file) {
  std::vector<std::string> names;
  for (const std::string& line : lines_in(read_text_file(file, kMostNamesBytes))) {
    if (line.find('\0') != std::string::npos)
      fail("{}: expected names in UTF-8, found a NUL byte, as in UTF-16 without a byte order mark",
           file);
    if (!trim(line).empty()) names.emplace_back(trim(line));
  }
  if (names.empty() || !to_lower(names[0]).starts_with("idx\t")) return names;
  names.erase(names.begin());
  for (std::string& name : names)
    name = std::string(trim(split(split(name, '\t').back(), ',').front()));
  return names;
}

void choose_classes(const MaskFolderOptions& options, const fs::path& masks, DenseScan& scan) {
  const fs::path root = fs::weakly_canonical(masks / "..");
  const fs::path table = entry_called(root, "objectinfo150.txt");
  if (options.labels.empty() && table.empty() &&
      to_lower(root.filename().string()) != "adechallengedata2016") {
    fail(
        "{}: which values in these masks are classes? Pass them, as in --labels 0-20; ADE20k's are "
        "1-150",
        masks);
  }
  std::vector<int64_t>& labels = scan.category_ids =
      values_listed("--labels", options.labels.empty() ? "1-150" : options.labels);
  if (std::ssize(labels) > kIgnoredLabel || labels.size() < 2)
    fail("--labels {}: expected 2 to {} classes, found {}", options.labels, kIgnoredLabel,
         labels.size());
  for (const int64_t value :
       values_listed("--ignore", options.ignore.empty() ? "0,255" : options.ignore)) {
    if (!std::ranges::binary_search(labels, value)) {
      scan.ignored.push_back(value);
    } else if (!options.ignore.empty()) {
      fail("--ignore {}: {} is also among --labels", options.ignore, value);
    }
  }
  const fs::path& file = options.names.empty() && options.labels.empty() ? table : options.names;
  if (file.empty()) {
    for (const int64_t value : labels) scan.classes.labels.push_back(std::to_string(value));
    return;
  }
  scan.classes.names = scan.classes.labels = names_in(file);
  if (scan.classes.names.size() != labels.size())
    fail("{}: expected a name for each of the {} labels, found {}", file, labels.size(),
         scan.classes.names.size());
}

/// By their paths without the extension, in lower case.
std::map<std::string, ListedFile> images_in(const fs::path& folder, const fs::path& out,
                                            std::vector<std::string>& problems) {
  std::map<std::string, ListedFile> files;
  for (const ListedFile& file : list_files({folder}, out)) {
    const std::string name = composed_name(file.name.generic_string());
    if (kind_of_file(name) != FileKind::Image) continue;
    const auto [first, is_new] = files.emplace(to_lower(without_extension(name)), file);
    if (!is_new)
      problems.push_back(fmt::format("{}: has the same name as {}", file.path, first->second.path));
  }
  if (files.empty()) fail("{}: expected images in it, found none", folder);
  return files;
}

}  // namespace

DenseScan scan_mask_folders(const MaskFolderOptions& options, const fs::path& out) {
  const FolderPair folders = find_folders(options.sources);
  if (fs::equivalent(folders.images, folders.masks))
    fail("{}: expected the images and the masks in different folders", folders.images);
  DenseScan scan{kSegmentKind};
  choose_classes(options, folders.masks, scan);
  std::map<std::string, ListedFile> masks = images_in(folders.masks, out, scan.problems);
  const bool has_own_name =
      to_lower((folders.images / "").parent_path().filename().string()) != "images";
  const auto split_of = [&](const ListedFile& file) {
    return dense_split(file.name.parent_path(),
                       has_own_name ? folders.images : folders.images / "..");
  };
  const bool has_test_masks = std::ranges::any_of(
      masks, [&](const auto& entry) { return split_of(entry.second) == SourceSplit::Test; });
  int64_t for_testing = 0;
  for (const auto& [key, image] : images_in(folders.images, out, scan.problems)) {
    const auto mask = masks.extract(key);
    const SourceSplit split = split_of(image);
    if (split == SourceSplit::Test && !has_test_masks) {
      ++for_testing;
    } else if (mask.empty()) {
      scan.problems.push_back(
          fmt::format("{}: it has no mask, which would be {}", image.path,
                      fs::path(folders.masks / image.name).replace_extension(".png")));
    } else {
      scan.items.push_back({.record = AnnotatedImage{composed_name(image.name.generic_string())},
                            .image = image.path,
                            .mask = mask.mapped().path,
                            .split = split});
    }
  }
  for (const auto& [key, mask] : masks)
    scan.problems.push_back(
        fmt::format("{}: this mask has no image in {}", mask.path, folders.images));
  if (for_testing > 0)
    log::info("the {} images of the test split have no masks, and are left out", for_testing);
  return scan;
}

}  // namespace phasor
