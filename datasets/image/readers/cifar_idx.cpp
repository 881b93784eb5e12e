#include "datasets/image/readers/cifar_idx.h"

#include <algorithm>
#include <set>

#include "datasets/image/codecs/codec.h"
#include "datasets/io/byte_stream.h"
#include "datasets/io/bytes.h"
#include "platform/core/error.h"
#include "platform/core/text.h"

namespace phasor {
namespace {

constexpr Extent kCifarSize{32, 32};
constexpr int64_t kCifarPlane = kCifarSize.rows * kCifarSize.columns;
constexpr int64_t kIdxImageHeader = 16;
constexpr int64_t kIdxLabelHeader = 8;

int32_t cifar_classes(UnitKind kind) { return kind == UnitKind::Cifar100 ? 100 : 10; }

bool is_gzip(std::string_view bytes) { return bytes.starts_with("\x1F\x8B"); }

std::string idx_content(std::string_view bytes, int64_t most, const fs::path& origin) {
  return is_gzip(bytes) ? inflate_up_to(bytes, most, origin) : std::string(bytes.substr(0, most));
}

int64_t idx_word(std::string_view header, int index) {
  return static_cast<int64_t>(big_endian(header.substr(4 * index, 4)));
}

void check_idx_header(std::string_view bytes, int64_t dimensions, const fs::path& origin) {
  if (std::ssize(bytes) < 4 * (dimensions + 1)) {
    fail("{}: truncated: expected an IDX header, found {} bytes", origin, bytes.size());
  }
  if (idx_word(bytes, 0) != 0x800 + dimensions) {
    fail("{}: expected an IDX file that starts with {:#010x}, found {:#010x}", origin,
         0x800 + dimensions, idx_word(bytes, 0));
  }
}

std::vector<int32_t> idx_labels(const SideFile& file) {
  const std::string bytes = idx_content(file.content, kMaxSideFileBytes, file.path);
  check_idx_header(bytes, 1, file.path);
  const std::string_view body = std::string_view(bytes).substr(kIdxLabelHeader);
  if (std::ssize(body) != idx_word(bytes, 1)) {
    fail("{}: expected the {} labels that its header claims, found {}", file.path,
         idx_word(bytes, 1), body.size());
  }
  std::vector<int32_t> labels;
  for (const char byte : body) labels.push_back(static_cast<uint8_t>(byte));
  return labels;
}

/// What the names of a pair share: "train-" of train-images-idx3-ubyte.gz.
std::string idx_key(const fs::path& path) {
  const std::string name = to_lower(path.filename().string());
  return name.substr(0, std::min({name.rfind("images"), name.rfind("labels"), name.rfind("idx")}));
}

const SideFile& idx_partner(const fs::path& images, const std::vector<const SideFile*>& files) {
  std::vector<const SideFile*> elsewhere;
  for (const SideFile* file : files) {
    if (idx_key(file->path) != idx_key(images)) continue;
    if (file->path.parent_path() == images.parent_path()) return *file;
    elsewhere.push_back(file);
  }
  if (elsewhere.size() == 1) return *elsewhere.front();
  fail("{}: expected its labels beside it among the sources, as {}labels-idx1-ubyte, found none",
       images, idx_key(images));
}

void join_idx(Container& container, const std::vector<const SideFile*>& label_files) {
  std::set<fs::path> seen;
  std::vector<int64_t> copies;
  for (Unit& unit : container.units) {
    if (unit.kind != UnitKind::Idx) continue;
    const fs::path path = container.path_of(unit);
    if (!seen.insert(path.parent_path() / idx_key(path)).second) {
      copies.push_back(unit.name);
      continue;
    }
    const SideFile& file = idx_partner(path, label_files);
    const std::vector<int32_t> labels = idx_labels(file);
    if (std::ssize(labels) != unit.label_count) {
      fail("{}: expected a label for each of the {} images in {}, found {}", file.path,
           unit.label_count, path, labels.size());
    }
    container.set_labels(unit, labels);
  }
  std::erase_if(container.units,
                [&](const Unit& unit) { return std::ranges::binary_search(copies, unit.name); });
}

std::vector<std::string> cifar_class_names(const Inventory& inventory, UnitKind kind) {
  const auto files = side_files_of(
      inventory, kind == UnitKind::Cifar10 ? FileKind::Cifar10Names : FileKind::Cifar100Names);
  if (files.empty()) return ClassMap::numbered(cifar_classes(kind)).labels;
  std::vector<std::string> words = lines_of(*files.front());
  if (std::ssize(words) != cifar_classes(kind)) {
    fail("{}: expected {} class names, one a line, found {}", files.front()->path,
         cifar_classes(kind), words.size());
  }
  return words;
}

}  // namespace

IdxShape idx_shape(std::string_view head, const fs::path& origin) {
  const std::string header = idx_content(head, kIdxImageHeader, origin);
  check_idx_header(header, 3, origin);
  const IdxShape shape{idx_word(header, 1), {idx_word(header, 2), idx_word(header, 3)}};
  const auto [shorter, longer] = std::minmax(shape.size.rows, shape.size.columns);
  if (shorter < 1 || longer > kMaxImageSide ||
      shape.images > (kMaxPixelFileBytes - kIdxImageHeader) / shape.size.area()) {
    fail(
        "{}: claims {} images of {} by {} pixels; expected sides of 1 to {}, and at most {} in all",
        origin, shape.images, shape.size.columns, shape.size.rows, kMaxImageSide,
        format_bytes(kMaxPixelFileBytes));
  }
  return shape;
}

PixelFile::PixelFile(UnitKind kind, std::string bytes, fs::path origin)
    : kind_(kind), bytes_(std::move(bytes)), origin_(std::move(origin)) {
  if (kind_ != UnitKind::Idx) {
    const int64_t record = label_bytes() + (3 * kCifarPlane);
    shape_ = {std::ssize(bytes_) / record, kCifarSize};
    if (bytes_.empty() || std::ssize(bytes_) % record != 0) {
      fail("{}: expected CIFAR-{} records of {} bytes each, found {} bytes; is it truncated?",
           origin_, cifar_classes(kind_), record, bytes_.size());
    }
    return;
  }
  shape_ = idx_shape(bytes_, origin_);
  const int64_t expected = kIdxImageHeader + (shape_.images * shape_.size.area());
  if (is_gzip(bytes_)) bytes_ = inflate_up_to(bytes_, expected + 1, origin_);
  if (std::ssize(bytes_) != expected) {
    fail(
        "{}: expected {} bytes for its {} images, found {}", origin_, expected, shape_.images,
        std::ssize(bytes_) > expected ? "more" : fmt::format("{}; it is truncated", bytes_.size()));
  }
}

std::string_view PixelFile::cifar_record(int64_t index) const {
  const int64_t record = label_bytes() + (3 * kCifarPlane);
  return std::string_view(bytes_).substr(index * record, record);
}

std::string PixelFile::image(int64_t index) const {
  const int64_t area = shape_.size.area();
  if (kind_ == UnitKind::Idx) {
    return encode_pnm(std::string_view(bytes_).substr(kIdxImageHeader + (index * area), area),
                      shape_.size, 1);
  }
  const std::string_view planes = cifar_record(index).substr(label_bytes());
  std::string pixels(planes.size(), '\0');
  for (int64_t i = 0; i < 3 * area; ++i) pixels[i] = planes[(i % 3 * area) + (i / 3)];
  return encode_pnm(pixels, shape_.size, 3);
}

std::vector<int32_t> PixelFile::cifar_labels() const {
  std::vector<int32_t> labels(images());
  for (int64_t i = 0; i < images(); ++i) {
    labels[i] = static_cast<uint8_t>(cifar_record(i)[label_bytes() - 1]);
    if (labels[i] >= cifar_classes(kind_)) {
      fail("{}: image {}: expected a class below {}, found {}", origin_, i + 1,
           cifar_classes(kind_), labels[i]);
    }
  }
  return labels;
}

void join_pixel_files(Inventory& inventory) {
  const auto label_files = side_files_of(inventory, FileKind::IdxLabels);
  std::optional<UnitKind> cifar;
  for (Listing& listing : inventory) {
    join_idx(listing.container, label_files);
    for (const Unit& unit : listing.container.units) {
      if (unit.kind != UnitKind::Cifar10 && unit.kind != UnitKind::Cifar100) continue;
      if (cifar && cifar != unit.kind) {
        fail("{}: expected one data set, found CIFAR-10 and CIFAR-100; name one of them",
             listing.container.path_of(unit));
      }
      cifar = unit.kind;
      listing.words = cifar_class_names(inventory, unit.kind);
    }
  }
}

}  // namespace phasor
