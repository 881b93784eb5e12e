#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "datasets/prepare/source_splits.h"

/// Recognises the files of image data sets by their names.
namespace phasor {

enum class FileKind : uint8_t {
  Other,
  Image,
  Archive,
  /// Such as .7z or .tar.xz.
  UnsupportedArchive,
  Parquet,
  Cifar10,
  Cifar100,
  IdxImages,
  /// A WebDataset's .cls.
  ClassNumber,
  /// Of CIFAR's Python version, if its first byte is that of a pickle.
  CifarPickle,
  // Side files, which are kept whole.
  IdxLabels,
  Cifar10Names,
  Cifar100Names,
  DevkitMeta,
  DevkitTruth,
  KaggleSolution,
  SynsetMapping,
  TinyAnnotations,
  TinyClasses,
  TinyWords,
  WebDatasetInfo,
};

/// `path` may lie in an archive. Hidden and junk files, and all in such folders, are `Other`.
FileKind kind_of_file(std::string_view path);

/// Without the last extension, or without ".tar.gz" and the like.
std::string_view without_extension(std::string_view path);

/// Whether this is a WordNet id, such as n01440764.
bool is_wnid(std::string_view text);

/// The split that the words of a name give. MNIST calls its test split "t10k".
std::optional<SourceSplit> image_split_in(std::string_view name);

/// None unless `text` is all digits and below the largest number of classes.
std::optional<int32_t> parse_class_number(std::string_view text);

}  // namespace phasor
