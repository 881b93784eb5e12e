#include <algorithm>
#include <set>

#include "datasets/shards/dataset.h"
#include "platform/core/checksum.h"
#include "tests/datasets/image/readers/sample_images.h"
#include "tests/datasets/sample_text.h"

namespace phasor::test {
namespace {

void write_two_classes(const Folder& folder, int count, size_t pixels = 8) {
  for (int i = 0; i < count; ++i) {
    folder.write(fmt::format("source/{}/{}.pgm", i % 2, i),
                 image_spelling(fmt::format("{:<{}}", i, pixels)));
  }
}

}  // namespace

TEST_CASE("The first images by hash go to validation, whatever the shards and threads",
          "[image_shards]") {
  const Folder folder;
  write_two_classes(folder, 100, 500);
  PrepareImagesOptions options = image_options(folder);
  options.val_fraction = 0.07;
  prepare_images(options);
  std::vector<std::string> images = stored_images(options.out, "val");
  CHECK(images.size() == 7);
  std::ranges::copy(stored_images(options.out, "train"), std::back_inserter(images));
  CHECK(std::set(images.begin(), images.end()).size() == 100);
  CHECK(std::ranges::is_sorted(images, {}, checksum_bits));

  // With three ranges, the validation images reach into the second.
  options.val_fraction = 0.555;
  std::set<std::string> fingerprints;
  for (const int64_t shard_bytes : {0, 1024}) {
    options.out = folder / std::to_string(shard_bytes);
    options.shard_bytes = shard_bytes;
    options.threads = shard_bytes == 0 ? 1 : 3;
    prepare_images(options);
    CHECK(stored_images(options.out, "val").size() == 56);
    fingerprints.insert(Dataset(options.out).manifest().fingerprint());
  }
  CHECK(fingerprints.size() == 1);
}

TEST_CASE("Copies of an image stay on one side", "[image_shards]") {
  const Folder folder;
  for (int i = 0; i < 9; ++i) {
    folder.write(fmt::format("source/{}/{}.pgm", i % 2, i), image_spelling(std::to_string(i / 3)));
  }
  PrepareImagesOptions options = image_options(folder);
  options.val_fraction = 0.01;
  prepare_images(options);
  CHECK(stored_images(options.out, "val").size() == 3);
  CHECK(stored_labels(options.out, "val").size() == 1);
}

TEST_CASE("A fraction of 1 moves the training split into validation", "[image_shards]") {
  const Folder folder;
  write_images(folder, {"train/a/1.jpg", "train/b/1.jpg", "val/b/1.jpg"});
  PrepareImagesOptions options = image_options(folder);
  options.val_fraction = 1;
  prepare_images(options);
  CHECK(stored_images(options.out, "train").empty());
  CHECK(stored_images(options.out, "val").size() == 3);
}

TEST_CASE("Undecodable files are listed, and skipped only as far as allowed", "[image_shards]") {
  const Folder folder;
  write_two_classes(folder, 4);
  folder.write("source/0/empty.jpg", "");
  folder.write("source/1/enormous.pgm", "P5\n60000 60000\n255\n");
  fs::resize_file(folder.write("source/1/long.pgm", ""), (int64_t{256} << 20) + 1);
  PrepareImagesOptions options = image_options(folder);
  options.max_skipped = 2;
  REQUIRE_REFUSED(prepare_images(options), "3 of the images cannot be decoded");
  REQUIRE_REFUSED(prepare_images(options), "enormous.pgm: claims to be 60000 pixels wide");
  REQUIRE_REFUSED(prepare_images(options), "long.pgm: expected at most 268435456 bytes");
  const std::string list = read_file(folder / "data/preparing/skipped.txt", 1 << 20);
  CHECK(std::ranges::count(list, '\n') == 3);

  SECTION("raising the cap reads no image again") {
    const fs::path image = folder / "source/0/0.pgm";
    const auto changed = fs::last_write_time(image);
    folder.write("source/0/0.pgm", std::string(fs::file_size(image), '?'));
    fs::last_write_time(image, changed);
    options.max_skipped = 3;
    prepare_images(options);
    CHECK(stored_images(options.out, "train").size() == 4);
    CHECK(Dataset(options.out).attachment("skipped.txt") == list);
  }
  SECTION("a fixed file is read again") {
    folder.write("source/0/empty.jpg", image_spelling("mended"));
    prepare_images(options);
    CHECK(stored_labels(options.out, "train").at("mended") == 0);
  }
}

TEST_CASE("A finished folder stays as it is, and refuses another preparation", "[image_shards]") {
  const Folder folder;
  write_two_classes(folder, 4);
  PrepareImagesOptions options = image_options(folder);
  prepare_images(options);
  const auto files = files_in(options.out);
  prepare_images(options);
  options.max_side = 4;
  REQUIRE_REFUSED(prepare_images(options), "--max-side: 0 there, 4 now");
  write_images(folder, {"1/new.jpg"});
  REQUIRE_REFUSED(prepare_images(image_options(folder)), "the sources have changed");
  const bool same = files == files_in(options.out);
  CHECK(same);
}

TEST_CASE("Options out of range and sources without images are refused", "[image_shards]") {
  const Folder folder;
  const auto prepare_with = [&](auto member, auto value) {
    PrepareImagesOptions options = image_options(folder);
    options.*member = value;
    prepare_images(options);
  };
  using Options = PrepareImagesOptions;
  REQUIRE_REFUSED(prepare_with(&Options::val_fraction, 1.5), "--val-fraction: expected 0 to 1");
  REQUIRE_REFUSED(prepare_with(&Options::quality, 0), "--quality: expected 1 to 100");
  REQUIRE_REFUSED(prepare_with(&Options::max_side, -1), "--max-side: expected 1 to 65535");
  REQUIRE_REFUSED(prepare_with(&Options::max_skipped, -1), "--max-skipped: expected 0 or more");
  REQUIRE_REFUSED(prepare_with(&Options::shard_bytes, 5), "--shard-bytes: expected 1024 to");
  folder.write("source/notes.txt", "no image");
  REQUIRE_REFUSED(prepare_with(&Options::threads, 1), "expected labelled images");
  write_two_classes(folder, 2);
  REQUIRE_REFUSED(prepare_with(&Options::val_fraction, 0.9), "leaves none of the 2 images");
}

}  // namespace phasor::test
