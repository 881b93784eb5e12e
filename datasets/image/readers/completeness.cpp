#include <map>
#include <set>

#include "datasets/image/readers/scan.h"
#include "platform/core/error.h"
#include "platform/core/log.h"
#include "platform/core/unicode.h"

namespace phasor {
namespace {

void check_series(const Inventory& inventory) {
  constexpr std::string_view kDigits = "0123456789";
  std::map<std::pair<fs::path, int64_t>, std::set<std::string>> series;
  for (const Listing& listing : inventory) {
    if (listing.container.units.empty() || listing.container.kind == ContainerKind::Folder)
      continue;
    const std::string name = listing.container.path.filename();
    const size_t of = name.rfind("-of-");
    if (of == std::string::npos || of == 0) continue;
    const std::string after = name.substr(of + 4);
    const size_t start = name.find_last_not_of(kDigits, of - 1) + 1;
    const auto count = parse_class_number(after.substr(0, after.find_first_not_of(kDigits)));
    if (!count || start == of) continue;
    series[{listing.container.path.parent_path() / (name.substr(0, start) + "*"), *count}].insert(
        name.substr(start, of - start));
  }
  for (const auto& [key, numbers] : series) {
    if (std::ssize(numbers) >= key.second) continue;
    log::warn("{}: expected {} files, found {}; is the download complete?", key.first, key.second,
              numbers.size());
  }
}

void check_info(const SideFile& file, std::map<SourceSplit, int64_t> images) {
  // Other programs write files of this name too, so one of another shape is passed over.
  Json info;
  try {
    info = parse_json(decode_text(file.content, file.path), file.path.string());
  } catch (const UserError&) {
    return;
  }
  if (!info.contains("splits")) return;
  for (const auto& [name, split] : info["splits"].items()) {
    const std::optional<SourceSplit> mark = image_split_in(name);
    if (!mark || !split.contains("num_samples")) continue;
    if (mark == SourceSplit::Test && images[*mark] == 0) continue;
    if (split["num_samples"] == images[*mark]) continue;
    log::warn("{}: expected {} images in the split {}, found {}; is the download complete?",
              file.path, dump_json(split["num_samples"]), name, images[*mark]);
  }
}

}  // namespace

void warn_of_missing_files(const Inventory& inventory) {
  check_series(inventory);
  std::map<SourceSplit, int64_t> images;
  for (const Listing& listing : inventory) {
    for (const Unit& unit : listing.container.units) images[unit.split] += unit.label_count;
  }
  for (const SideFile* file : side_files_of(inventory, FileKind::WebDatasetInfo)) {
    check_info(*file, images);
  }
}

void warn_unless_whole_imagenet(int64_t classes, int64_t training, int64_t validation) {
  const auto check = [&](std::string_view split, int64_t found, int64_t whole) {
    if (classes != 1000 || found == 0 || found == whole) return;
    log::warn("if this is ImageNet-1k, expected {} {} images, found {}; is the download complete?",
              whole, split, found);
  };
  check("training", training, 1'281'167);
  check("validation", validation, 50'000);
}

}  // namespace phasor
