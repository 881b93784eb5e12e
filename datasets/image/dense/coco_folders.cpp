
#include <fmt/ranges.h>

#include "datasets/image/dense/readers.h"
#include "datasets/io/file_names.h"
#include "datasets/io/listing.h"
#include "datasets/prepare/source_splits.h"
#include "platform/core/error.h"
#include "platform/core/log.h"
#include "platform/core/text.h"

namespace phasor {
namespace {

/// A file that was named counts as found in its folder, which may be called "my_val" too.
SourceSplit split_of_annotations(const ListedFile& file, const fs::path& source) {
  if (!file.named_directly) return dense_split(file.name, source);
  const fs::path folder = fs::absolute(file.path).lexically_normal().parent_path();
  const bool is_val = split_named_in(folder.filename().string()) == SourceSplit::Val;
  return dense_split(file.name, is_val ? "val" : folder);
}

/// COCO's captions and keypoints lie beside its instances.
std::multimap<SourceSplit, ListedFile> annotation_files(const std::vector<fs::path>& sources,
                                                        const fs::path& out) {
  std::multimap<SourceSplit, ListedFile> files;
  visit_files(sources, out, [&](const ListedFile& file, const fs::path& source) {
    if (file.named_directly || to_lower(file.path.extension().string()) == ".json")
      files.emplace(split_of_annotations(file, source), file);
  });
  const auto is_instances = [](const auto& entry) {
    return to_lower(entry.second.path.filename().string()).starts_with("instances");
  };
  if (std::ranges::any_of(files, is_instances)) {
    std::erase_if(files, [&](const auto& entry) {
      return !entry.second.named_directly && !is_instances(entry);
    });
  }
  if (files.empty())
    fail("{}: expected COCO's annotations as a .json file, found none", sources.at(0));
  return files;
}

/// For annotations/instances_val2017.json, that may be val2017 or images/val2017.
fs::path image_folder(const fs::path& file, const CocoFile& content, const fs::path& given) {
  constexpr size_t kTried = 100;
  const std::string stem = file.stem().string();
  const std::string own = stem.substr(stem.rfind('_') + 1);
  const fs::path beside = fs::absolute(file).lexically_normal().parent_path();
  std::vector<fs::path> folders;
  for (const fs::path& root :
       given.empty() ? std::vector{beside, beside.parent_path()} : std::vector{given})
    folders.insert(folders.end(), {root / own, root / "images" / own, root / "images", root});
  for (const fs::path& folder : folders) {
    for (const AnnotatedFile& item :
         std::span(content.images).first(std::min(kTried, content.images.size()))) {
      std::error_code missing;
      if (fs::is_regular_file(file_named(folder, item.record.name), missing)) return folder;
    }
  }
  std::string advice = "; name their folder with --images";
  for (const fs::path& folder : folders) {
    std::string remark = letter_case_remark(folder / content.images[0].record.name);
    if (!remark.empty()) advice = std::move(remark);
  }
  fail("{}: its images, such as {}, are in none of {}{}", file, content.images[0].record.name,
       fmt::join(folders, ", "), advice);
}

void number_classes(const std::map<int64_t, std::string>& categories, DenseScan& scan) {
  if (std::ssize(categories) > ClassMap::kMostClasses)
    fail("expected at most {} categories, found {}", ClassMap::kMostClasses, categories.size());
  for (const auto& [id, name] : categories) {
    scan.category_ids.push_back(id);
    scan.classes.names.push_back(name);
  }
  scan.classes.labels = scan.classes.names;
  for (AnnotatedFile& item : scan.items) {
    for (ObjectAnnotation& object : item.record.objects) {
      object.label = static_cast<double>(
          std::ranges::lower_bound(scan.category_ids, static_cast<int64_t>(object.label)) -
          scan.category_ids.begin());
    }
  }
}

}  // namespace

DenseScan scan_coco(const std::vector<fs::path>& sources, const fs::path& images,
                    const fs::path& out) {
  DenseScan scan{kDetectKind};
  std::map<int64_t, std::string> categories;
  std::map<SourceSplit, fs::path> chosen;
  const auto files = annotation_files(sources, out);
  for (const auto& [split, listed] : files) {
    const fs::path& file = listed.path;
    const bool may_be_unlabelled = split == SourceSplit::Test && files.size() > 1;
    CocoFile content = read_coco_file(file, may_be_unlabelled);
    if (content.images.empty()) {
      log::info("{} is a test split without annotations, and is left out", file);
      continue;
    }
    if (const auto [first, is_new] = chosen.emplace(split, file); !is_new) {
      fail(
          R"({} and {} are both for the split "{}"; name one file for each split, with "val" or "test" in the names of those)",
          first->second, file, stored_name(split));
    }
    for (const auto& [id, name] : content.categories) {
      const std::string& before = categories.emplace(id, name).first->second;
      if (before != name)
        fail(R"({}: the category {} is "{}" here, and "{}" for training)", file, id, name, before);
    }
    std::ranges::move(content.problems, std::back_inserter(scan.problems));
    const fs::path folder = image_folder(file, content, images);
    for (AnnotatedFile& item : content.images) {
      item.image = file_named(folder, item.record.name);
      item.split = split;
      if (std::error_code missing; fs::is_regular_file(item.image, missing)) {
        scan.items.push_back(std::move(item));
      } else {
        scan.problems.push_back(
            fmt::format("{}: the image {}, which has {} annotations, is missing: there is no {}{}",
                        file, item.record.id, item.record.objects.size(), item.image,
                        letter_case_remark(item.image)));
      }
    }
  }
  number_classes(categories, scan);
  return scan;
}

}  // namespace phasor
