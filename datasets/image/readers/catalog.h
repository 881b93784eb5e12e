#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "datasets/image/classes.h"
#include "datasets/prepare/source_splits.h"
#include "platform/core/json.h"

namespace phasor {

inline constexpr int32_t kNoLabel = -1;

enum class UnitKind : uint8_t { Image, ClassTar, Cifar10, Cifar100, Idx, RowGroup };

/// What is read in one go: an image, or a file or row group of images. There may be millions.
struct Unit {
  /// Of the images, roughly.
  int64_t bytes = 0;
  /// The index of a member or a row group. A loose file has the time of its last change here.
  int64_t position = 0;
  /// Where its file name, its folder and its labels stand in the container's lists.
  int64_t name = 0;
  int32_t folder = 0;
  int32_t first_label = 0;
  /// One for each image, but one for the whole of a class's tar file.
  int32_t label_count = 0;
  UnitKind kind = UnitKind::Image;
  SourceSplit split = SourceSplit::Train;
};

enum class ContainerKind : uint8_t { Folder, Archive, Parquet };

/// The loose files of a source, an archive, or a Parquet file.
struct Container {
  ContainerKind kind = ContainerKind::Folder;
  fs::path path;
  /// Changes when a file's content does. Empty for a folder.
  std::string stamp;
  std::vector<Unit> units;
  std::vector<std::string> folders;
  std::string file_names;  ///< Each ends in a NUL.
  std::vector<int32_t> labels;

  /// `member` is the path below `path`.
  void add(UnitKind unit_kind, std::string_view member, int64_t bytes, int64_t position,
           std::span<const int32_t> unit_labels);
  void set_labels(Unit& unit, std::span<const int32_t> unit_labels);

  std::string_view file_name(const Unit& unit) const { return &file_names[unit.name]; }
  /// Goes through an archive as if that were a folder.
  fs::path path_of(const Unit& unit) const;
  std::span<int32_t> labels_of(const Unit& unit) {
    return std::span(labels).subspan(unit.first_label, unit.label_count);
  }
  std::span<const int32_t> labels_of(const Unit& unit) const {
    return std::span(labels).subspan(unit.first_label, unit.label_count);
  }
};

/// All that is to be prepared. Every unit has its split and its labels.
struct Catalog {
  std::vector<Container> containers;
  ClassMap classes;

  bool has(SourceSplit split) const;
  int64_t bytes() const;
};

/// For sending to other ranks of the same program.
Json pack_catalog(const Catalog& catalog);
Catalog unpack_catalog(const Json& packed);

}  // namespace phasor
