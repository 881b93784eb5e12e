#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>

#include "datasets/image/dense/readers.h"
#include "tests/datasets/image/sample_pictures.h"
#include "tests/support/folder.h"

namespace phasor::test {
namespace {

constexpr Extent kPortrait{48, 32};
constexpr Extent kLandscape{32, 48};

/// Black, with a white tile of 16 pixels a side.
Image tile_at(Extent size, int64_t top, int64_t left) {
  Image image(size);
  std::ranges::fill(image.bytes(), 0);
  for (int64_t y = top; y < top + 16; ++y) std::fill_n(image.row(y) + (3 * left), 3 * 16, 255);
  return image;
}

/// Each shows a portrait with the tile at its upper left. Exif 2.32 defines the numbers by the
/// sides of the picture that the first row and the first column lie on.
std::string portrait_photo(char orientation) {
  if (orientation == 3) return photo_file(tile_at(kPortrait, 32, 16), 3);    // bottom, right
  if (orientation == 6) return photo_file(tile_at(kLandscape, 16, 0), 6);    // right, top
  return photo_file(tile_at(kLandscape, 0, 32), 8, /*is_big_endian=*/true);  // left, bottom
}

/// The record's pixels, in black and white.
std::vector<uint16_t> white_pixels(const AnnotatedImage& record) {
  const Image image = decode_image(record.image);
  std::vector<uint16_t> white(image.size().area());
  for (size_t i = 0; i < white.size(); ++i) white[i] = image.bytes()[3 * i] / 128;
  return white;
}

Mask tile_mask(Extent size, int64_t top, int64_t left) {
  return {size, white_pixels({.image = encode_png(tile_at(size, top, left))})};
}

/// A photograph, and the frame and the place in which its tile was labelled.
struct LabelledPhoto {
  char orientation;
  Extent size;
  int64_t top = 0;
  int64_t left = 0;
};

void check_labels_lie_on_tiles(const std::vector<LabelledPhoto>& photos, bool states_sizes = true) {
  const Folder folder;
  Json coco{{"categories", {{{"id", 1}, {"name", "tile"}}}}};
  for (size_t i = 0; i < photos.size(); ++i) {
    const auto [orientation, size, top, left] = photos[i];
    folder.write(fmt::format("images/{}.jpg", i), portrait_photo(orientation));
    folder.write(fmt::format("masks/{}.png", i), encode_mask(tile_mask(size, top, left)));
    coco["images"][i] = {{"id", i}, {"file_name", fmt::format("{}.jpg", i)}};
    if (states_sizes) coco["images"][i].update({{"width", size.columns}, {"height", size.rows}});
    coco["annotations"][i] = {{"image_id", i}, {"category_id", 1}, {"bbox", {left, top, 16, 16}}};
  }
  const fs::path file = folder.write("a.json", dump_json(coco));
  prepare_dense([&] { return scan_coco({file}, {}, folder / "a"); }, {folder / "a", 0});
  prepare_dense([&] { return scan_mask_folders({{folder.path()}, "0-1"}, folder / "b"); },
                {folder / "b", 0});
  for (int64_t i = 0; i < std::ssize(photos); ++i) {
    const AnnotatedImage boxed = DenseDataset(folder / "a", kDetectKind).read("train", i);
    const auto [orientation, size, top, left] = photos.at(boxed.id);
    CHECK(boxed.objects.at(0).box.top == static_cast<double>(top));
    CHECK(boxed.objects.at(0).box.left == static_cast<double>(left));
    CHECK(white_pixels(boxed) == tile_mask(size, top, left).labels);
    const AnnotatedImage masked = DenseDataset(folder / "b", kSegmentKind).read("train", i);
    CHECK(white_pixels(masked) == decode_mask(masked.mask).labels);
  }
}

}  // namespace

TEST_CASE("boxes and masks drawn on an upright photograph lie on their objects", "[dense_data]") {
  const auto orientation = static_cast<char>(GENERATE(3, 6, 8));
  check_labels_lie_on_tiles({{orientation, kPortrait}}, GENERATE(true, false));
}

TEST_CASE("labels of the stored size show that their tool ignored EXIF data", "[dense_data]") {
  check_labels_lie_on_tiles({{6, kLandscape, 16, 0}, {3, kPortrait, 32, 16}});
}

TEST_CASE("among labels of both sizes, each photograph follows its own", "[dense_data]") {
  check_labels_lie_on_tiles({{6, kLandscape, 16, 0}, {8, kPortrait}, {3, kPortrait}});
}

}  // namespace phasor::test
