#pragma once

#include <string>
#include <vector>

#include "datasets/image/readers/catalog.h"
#include "datasets/image/readers/file_kinds.h"

namespace phasor {

inline constexpr int64_t kMaxSideFileBytes = int64_t{64} << 20;

struct ImageSourceOptions {
  /// Files and folders.
  std::vector<fs::path> sources;
  /// A table of names and classes; may be empty.
  fs::path labels;
  /// Parquet columns.
  std::string image_field = "image";
  std::string label_field = "label";
};

/// A small file that says something about images.
struct SideFile {
  FileKind kind = FileKind::Other;
  fs::path path;
  std::string content;
};

/// A container as it was listed. It has only the labels that come with the images themselves.
struct Listing {
  Container container;
  /// The names that lead to it: the source's, those of folders, and its own if it is a file.
  std::vector<std::string> place;
  /// Its class names, if it lists them.
  std::vector<std::string> words;
  /// Whether its labels were strings, so that their numbers are arbitrary.
  bool labelled_by_names = false;
  std::vector<SideFile> side_files;
  /// Files that may hold images, but are not read.
  std::vector<fs::path> unread;
};

using Inventory = std::vector<Listing>;

/// Lists folders, archives and Parquet files, apart from the folder `out`. It reads no image.
Inventory take_inventory(const ImageSourceOptions& options, const fs::path& out, int threads);

std::vector<const SideFile*> side_files_of(const Inventory& inventory, FileKind kind);

/// A side file's lines that are not blank, trimmed.
std::vector<std::string> lines_of(const SideFile& file);

}  // namespace phasor
