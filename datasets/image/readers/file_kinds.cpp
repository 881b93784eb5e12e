#include "datasets/image/readers/file_kinds.h"

#include <algorithm>
#include <array>
#include <initializer_list>

#include "datasets/image/classes.h"
#include "platform/core/text.h"

namespace phasor {
namespace {

constexpr std::array<std::pair<std::string_view, FileKind>, 17> kKnownFiles{{
    {"train.bin", FileKind::Cifar100},
    {"test.bin", FileKind::Cifar100},
    {"test_batch.bin", FileKind::Cifar10},
    {"batches.meta.txt", FileKind::Cifar10Names},
    {"fine_label_names.txt", FileKind::Cifar100Names},
    {"data_batch_1", FileKind::CifarPickle},
    {"test_batch", FileKind::CifarPickle},
    {"meta", FileKind::CifarPickle},
    {"meta.mat", FileKind::DevkitMeta},
    {"ilsvrc2012_validation_ground_truth.txt", FileKind::DevkitTruth},
    {"loc_val_solution.csv", FileKind::KaggleSolution},
    {"loc_synset_mapping.txt", FileKind::SynsetMapping},
    {"val_annotations.txt", FileKind::TinyAnnotations},
    {"wnids.txt", FileKind::TinyClasses},
    {"words.txt", FileKind::TinyWords},
    {"_info.json", FileKind::WebDatasetInfo},
    {"info.json", FileKind::WebDatasetInfo},
}};

bool ends_in(std::string_view name, std::initializer_list<std::string_view> endings) {
  return std::ranges::any_of(endings, [&](std::string_view end) { return name.ends_with(end); });
}

FileKind kind_of_name(std::string_view name) {
  // Formats without a decoder count as images too, so that they are reported and not overlooked.
  if (ends_in(name, {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".gif", ".webp", ".ppm", ".pgm",
                     ".pnm", ".bmp", ".tif", ".tiff", ".avif", ".heic", ".jxl"})) {
    return FileKind::Image;
  }
  if (name.ends_with(".cls")) return FileKind::ClassNumber;
  if (ends_in(name, {".tar", ".tar.gz", ".tgz", ".tar.zst", ".zip"})) return FileKind::Archive;
  if (ends_in(name, {".tar.xz", ".tar.bz2", ".7z", ".rar"})) return FileKind::UnsupportedArchive;
  if (name.ends_with(".parquet")) return FileKind::Parquet;
  if (ends_in(name, {"idx3-ubyte", "idx3-ubyte.gz"})) return FileKind::IdxImages;
  if (ends_in(name, {"idx1-ubyte", "idx1-ubyte.gz"})) return FileKind::IdxLabels;
  if (name.starts_with("data_batch_") && name.ends_with(".bin")) return FileKind::Cifar10;
  for (const auto& [known, kind] : kKnownFiles) {
    if (name == known) return kind;
  }
  return FileKind::Other;
}

}  // namespace

FileKind kind_of_file(std::string_view path) {
  const FileKind kind = kind_of_name(to_lower(path.substr(path.rfind('/') + 1)));
  if (kind == FileKind::Other) return kind;
  const auto hides = [](const std::string& part) {
    return part != "." && part != ".." && is_junk_file(part);
  };
  return std::ranges::any_of(split(path, '/'), hides) ? FileKind::Other : kind;
}

std::string_view without_extension(std::string_view path) {
  const size_t dot = path.find_last_of("./");
  if (dot == std::string_view::npos || path[dot] == '/') return path;
  path = path.substr(0, dot);
  return path.ends_with(".tar") ? without_extension(path) : path;
}

bool is_wnid(std::string_view text) {
  return text.size() == 9 && text[0] == 'n' && is_digits(text.substr(1));
}

std::optional<SourceSplit> image_split_in(std::string_view name) {
  return to_lower(name).starts_with("t10k") ? SourceSplit::Test : split_named_in(name);
}

std::optional<int32_t> parse_class_number(std::string_view text) {
  const auto number = parse_number<int32_t>(text);
  if (!is_digits(text) || number >= ClassMap::kMostClasses) return std::nullopt;
  return number;
}

}  // namespace phasor
