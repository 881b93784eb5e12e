#include "datasets/image/readers/image_reader.h"

#include <utility>

#include "datasets/image/codecs/codec.h"
#include "datasets/image/readers/cifar_idx.h"
#include "platform/core/error.h"

namespace phasor {
namespace {

using ImageLoad = std::function<std::string()>;

ImageLoad already_read(std::string bytes) {
  return [bytes = std::move(bytes)]() mutable { return std::move(bytes); };
}

/// `start` is called unless the image is too large.
SourceImage bounded_image(std::string origin, int32_t label, int64_t size,
                          const std::function<ImageLoad()>& start) {
  if (size <= kMaxImageBytes) return {std::move(origin), label, size, start()};
  return {.origin = std::move(origin),
          .problem = fmt::format("expected at most {} bytes, found {}", kMaxImageBytes, size)};
}

}  // namespace

ImageReader::Images ImageReader::open(const Container& container, const Unit& unit) {
  move_to(container, unit);
  switch (unit.kind) {
    case UnitKind::Image:
      return single_image(unit);
    case UnitKind::ClassTar:
      return class_tar(unit);
    case UnitKind::RowGroup:
      return row_group(unit);
    default:
      return pixel_file(unit);
  }
}

void ImageReader::move_to(const Container& container, const Unit& unit) {
  if (std::exchange(container_, &container) != &container) {
    archive_.reset();
    groups_ = nullptr;
    if (container.kind == ContainerKind::Archive)
      archive_ = std::make_unique<Archive>(container.path);
    if (container.kind == ContainerKind::Parquet)
      groups_ = open_parquet_images(container.path, image_field_);
  }
  if (!archive_) return;
  std::optional<ArchiveMember> member = archive_->next();
  while (member && member->index < unit.position) member = archive_->next();
  if (!member || !member->name.ends_with(container.file_name(unit))) {
    fail("{}: changed while it was read: expected {}", container.path, container.path_of(unit));
  }
}

ImageReader::Images ImageReader::single_image(const Unit& unit) {
  const std::string path = container_->path_of(unit);
  std::optional image =
      bounded_image(path, container_->labels[unit.first_label], unit.bytes, [&]() -> ImageLoad {
        if (archive_) return already_read(archive_->read(kMaxImageBytes));
        return [path] { return read_file(path, kMaxImageBytes); };
      });
  return [image = std::move(image)]() mutable { return std::exchange(image, std::nullopt); };
}

ImageReader::Images ImageReader::class_tar(const Unit& unit) {
  const fs::path path = container_->path_of(unit);
  return [path, inner = std::make_shared<Archive>(*archive_, path),
          label = container_->labels[unit.first_label]]() -> std::optional<SourceImage> {
    while (const std::optional<ArchiveMember> member = inner->next()) {
      if (kind_of_file(member->name) != FileKind::Image) continue;
      return bounded_image(path / member->name, label, member->bytes,
                           [&] { return already_read(inner->read(kMaxImageBytes)); });
    }
    return std::nullopt;
  };
}

ImageReader::Images ImageReader::pixel_file(const Unit& unit) {
  const fs::path path = container_->path_of(unit);
  const auto file = std::make_shared<const PixelFile>(
      unit.kind,
      archive_ ? archive_->read(kMaxPixelFileBytes) : read_file(path, kMaxPixelFileBytes), path);
  if (file->images() != unit.label_count) {
    fail("{}: changed while it was read: expected {} images, found {}", path, unit.label_count,
         file->images());
  }
  return [path, file, labels = container_->labels_of(unit), size = unit.bytes / unit.label_count,
          next = int64_t{0}]() mutable -> std::optional<SourceImage> {
    if (next == file->images()) return std::nullopt;
    const int64_t index = next++;
    return SourceImage{fmt::format("{}, image {}", path.native(), index + 1), labels[index], size,
                       [file, index] { return file->image(index); }};
  };
}

ImageReader::Images ImageReader::row_group(const Unit& unit) {
  // The file's labels stand in the order of its rows.
  return [container = container_, rows = groups_(unit.position), row = unit.first_label,
          end = unit.first_label + unit.label_count]() mutable -> std::optional<SourceImage> {
    if (row == end) return std::nullopt;
    const int32_t label = container->labels[row++];
    std::string origin = fmt::format("{}, row {}", container->path.native(), row);
    std::optional<std::string> bytes = rows();
    if (!bytes) {
      return SourceImage{.origin = std::move(origin),
                         .problem = "expected an image's bytes, found null"};
    }
    return bounded_image(std::move(origin), label, std::ssize(*bytes),
                         [&] { return already_read(std::move(*bytes)); });
  };
}

}  // namespace phasor
