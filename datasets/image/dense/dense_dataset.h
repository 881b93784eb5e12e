#pragma once

#include <memory>

#include "datasets/image/classes.h"
#include "datasets/image/codecs/codec.h"
#include "datasets/shards/dataset.h"
#include "datasets/shards/splits.h"

namespace phasor {

/// The kinds of data sets, and the tasks that they serve.
inline constexpr std::string_view kSegmentKind = "segment";
inline constexpr std::string_view kDetectKind = "detect";

inline constexpr int64_t kMostObjects = 4096;

/// In pixels, from the image's upper left corner.
struct Box {
  double left = 0;
  double top = 0;
  double width = 0;
  double height = 0;
};

/// An object, in the seven numbers that a record holds of it.
struct ObjectAnnotation {
  Box box;
  double area = 0;  ///< Decides whether it counts as small, medium or large.
  double label = 0;
  double is_crowd = 0;
};

/// An image and what is in it, as a shard holds them.
struct AnnotatedImage {
  std::string name;
  std::string image;
  /// For segmentation: a grey PNG of classes and `kIgnoredLabel`.
  std::string mask;
  // For detection.
  int64_t id = 0;
  std::vector<ObjectAnnotation> objects;

  void add_to(ShardWriter& shard, std::string_view kind) const;
};

/// A folder written by `phasor prepare ade20k` or `phasor prepare coco`. Copies share it.
class DenseDataset {
 public:
  /// Without shards. `category_ids` are the numbers that the sources give the classes.
  static Manifest manifest_for(std::string_view kind, const std::vector<int64_t>& category_ids);

  /// Refuses another kind. It reads no record.
  DenseDataset(const fs::path& folder, std::string_view kind);

  const fs::path& folder() const { return dataset_->folder(); }
  std::string fingerprint() const { return dataset_->manifest().fingerprint(); }
  const ClassMap& classes() const { return classes_; }
  const std::vector<int64_t>& category_ids() const { return category_ids_; }
  Splits splits() const { return filled_splits(dataset_->manifest()); }
  int64_t images(std::string_view split) const;

  /// Thread-safe.
  AnnotatedImage read(std::string_view split, int64_t index, bool with_image = true) const;
  /// The numbers of at most `count` records, ascending: the first, or with `spread` those whose
  /// names have the lowest hashes.
  std::vector<int64_t> choose(std::string_view split, int64_t count, bool spread) const;

 private:
  /// By field.
  using Split = std::map<std::string, FieldReader>;

  std::shared_ptr<const Dataset> dataset_;
  std::map<std::string, Split, std::less<>> splits_;
  ClassMap classes_;
  std::vector<int64_t> category_ids_;
};

/// The records of one split that an evaluation scores.
struct DenseEvalSet {
  DenseDataset data;
  std::string split;
  std::vector<int64_t> records;

  int64_t size() const { return std::ssize(records); }
  AnnotatedImage read(int64_t index, bool with_image = true) const {
    return data.read(split, records.at(index), with_image);
  }
};

}  // namespace phasor
