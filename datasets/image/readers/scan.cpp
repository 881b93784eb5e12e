#include "datasets/image/readers/scan.h"

#include <algorithm>

#include "datasets/image/readers/cifar_idx.h"
#include "platform/core/error.h"

namespace phasor {
namespace {

void warn_of_unread_files(const Inventory& inventory, const fs::path& labels) {
  FileList unread;
  FileList unlabelled;
  for (const Listing& listing : inventory) {
    for (const fs::path& path : listing.unread) {
      if (path != labels) unread.add(path);
    }
    const Container& container = listing.container;
    if (container.kind == ContainerKind::Parquet && container.units.empty()) {
      unlabelled.add(container.path);
    }
  }
  unread.warn_left_out("as of another format or inside an archive (unpack any that hold images)");
  unlabelled.warn_left_out("as without labels");
}

void require_images(const Inventory& inventory, const std::vector<fs::path>& sources) {
  const auto is_empty = [](const Listing& listing) { return listing.container.units.empty(); };
  if (!std::ranges::all_of(inventory, is_empty)) return;
  for (const SideFile* file : side_files_of(inventory, FileKind::CifarPickle)) {
    if (!file->content.starts_with('\x80')) continue;
    fail(
        "{}: expected CIFAR's binary version, found a pickle of its Python version; download "
        "https://www.cs.toronto.edu/~kriz/cifar-{}-binary.tar.gz, and name that file as the source",
        file->path, file->path.filename() == "meta" ? 100 : 10);
  }
  fail(
      "{}{}: expected labelled images in folders, tar or zip files, Parquet, IDX files or CIFAR's "
      "binary version, found none",
      sources.front(), sources.size() > 1 ? " and the other sources" : "");
}

}  // namespace

Catalog scan_images(const ImageSourceOptions& options, const fs::path& out, bool validation_only,
                    int threads) {
  LabelTable given;
  if (!options.labels.empty()) {
    given = parse_label_table(read_text_file(options.labels, kMaxLabelTableBytes), options.labels);
  }
  Inventory inventory = take_inventory(options, out, threads);
  warn_of_unread_files(inventory, options.labels);
  join_pixel_files(inventory);
  for (Listing& listing : inventory) {
    std::erase_if(listing.container.units, [](const Unit& unit) { return unit.label_count == 0; });
  }
  ImageNetFacts imagenet = read_imagenet_facts(inventory);
  require_images(inventory, options.sources);
  const ClassNames names = label_images(inventory, std::move(given), imagenet);
  require_images(inventory, options.sources);
  warn_of_missing_files(inventory);
  for (Listing& listing : inventory) {
    for (Unit& unit : listing.container.units) {
      if (validation_only && unit.split == SourceSplit::Train) unit.split = SourceSplit::Val;
    }
  }
  Catalog catalog{.classes = number_classes(inventory, names, imagenet.synsets)};
  for (Listing& listing : inventory) {
    if (!listing.container.units.empty())
      catalog.containers.push_back(std::move(listing.container));
  }
  return catalog;
}

}  // namespace phasor
