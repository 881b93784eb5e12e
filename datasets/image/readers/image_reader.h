#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "datasets/image/readers/catalog.h"
#include "datasets/image/readers/parquet_images.h"
#include "datasets/io/archive.h"

namespace phasor {

struct SourceImage {
  /// Its path, and its row if it shares a file.
  std::string origin;
  int32_t label = 0;
  int64_t size = 0;
  /// Gives the encoded image, once and on any thread.
  std::function<std::string()> load;
  /// Why there is nothing to load.
  std::string problem;
};

/// Reads units in the catalog's order, and so moves through each archive forwards only.
class ImageReader {
 public:
  /// Gives a unit's images, and then none. Valid until the next unit is opened.
  using Images = std::function<std::optional<SourceImage>()>;

  explicit ImageReader(std::string image_field) : image_field_(std::move(image_field)) {}

  /// The container outlives the reader.
  Images open(const Container& container, const Unit& unit);

 private:
  void move_to(const Container& container, const Unit& unit);
  Images single_image(const Unit& unit);
  Images class_tar(const Unit& unit);
  Images pixel_file(const Unit& unit);
  Images row_group(const Unit& unit);

  std::string image_field_;
  const Container* container_ = nullptr;
  std::unique_ptr<Archive> archive_;
  ParquetGroups groups_;
};

}  // namespace phasor
