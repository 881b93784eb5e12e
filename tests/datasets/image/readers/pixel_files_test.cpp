#include "datasets/image/readers/mat_file.h"
#include "datasets/io/bytes.h"
#include "tests/datasets/image/readers/sample_images.h"
#include "tests/datasets/sample_files.h"
#include "tests/datasets/sample_text.h"

namespace phasor::test {

TEST_CASE("Plain and compressed copies of an IDX file count once", "[image_sources]") {
  const Folder folder;
  const std::string images = idx_file({0x803, 2, 1, 3}, "onetwo");
  folder.write("source/train-images.idx3-ubyte", images);
  folder.write("source/train-images-idx3-ubyte.gz", gzip(images));
  folder.write("source/train-labels-idx1-ubyte.gz", gzip(idx_file({0x801, 2}, "\2\1")));
  folder.write("source/t10k-images-idx3-ubyte", idx_file({0x803, 1, 1, 3}, "six"));
  folder.write("source/t10k-labels-idx1-ubyte", idx_file({0x801, 1}, "\1"));
  prepare_images(image_options(folder));
  CHECK(stored_images(folder / "data", "train").size() == 2);
  CHECK(stored_labels(folder / "data", "train") == Labels{{"one", 2}, {"two", 1}});
  CHECK(stored_labels(folder / "data", "test") == Labels{{"six", 1}});
}

TEST_CASE("IDX files that do not hold what they claim are refused", "[image_sources]") {
  const auto prepare = [](const std::string& images, const std::string& labels) {
    const Folder folder;
    folder.write("source/a-images-idx3-ubyte.gz", images);
    if (!labels.empty()) folder.write("source/a-labels-idx1-ubyte", labels);
    prepare_images(image_options(folder));
  };
  const std::string images = idx_file({0x803, 2, 1, 3}, "onetwo");
  const std::string labels = idx_file({0x801, 2}, "\1\2");
  REQUIRE_REFUSED(prepare(idx_file({0x803, ~0U, 28, 28}, ""), labels), "claims 4294967295 images");
  REQUIRE_REFUSED(prepare(gzip(idx_file({0x803, 2, ~0U, ~0U}, "")), labels),
                  "expected sides of 1 to");
  REQUIRE_REFUSED(prepare(images, idx_file({0x801, ~0U}, "")), "4294967295 labels that its header");
  REQUIRE_REFUSED(prepare(images, idx_file({0x801, 1}, "\1")), "each of the 2 images");
  REQUIRE_REFUSED(prepare(images, ""), "expected its labels");
  REQUIRE_REFUSED(prepare(labels + "and more", labels), "starts with 0x00000803, found 0x00000801");
  REQUIRE_REFUSED(prepare(gzip(images.substr(0, 20)), labels), "found 20; it is truncated");
}

TEST_CASE("CIFAR files of the wrong size or with unknown classes are refused", "[image_sources]") {
  const Folder folder;
  folder.write("source/train.bin", std::string(3073, '\1'));
  REQUIRE_REFUSED(prepare_images(image_options(folder)), "records of 3074 bytes each, found 3073");
  folder.write("source/train.bin", std::string(3074, 'd'));
  REQUIRE_REFUSED(prepare_images(image_options(folder)), "expected a class below 100, found 100");
  folder.write("source/train.bin", std::string(3074, '\1'));
  folder.write("source/test_batch.bin", std::string(3073, '\1'));
  REQUIRE_REFUSED(prepare_images(image_options(folder)), "found CIFAR-10 and CIFAR-100");
}

TEST_CASE("CIFAR's Python version is answered with the download to take", "[image_sources]") {
  const Folder ten;
  ten.write("source/cifar-10-batches-py/data_batch_1", "\x80\2}.");
  REQUIRE_REFUSED(prepare_images(image_options(ten)), "/cifar-10-binary.tar.gz");
  const Folder hundred;
  hundred.write("source/meta", "\x80\2}.");
  REQUIRE_REFUSED(prepare_images(image_options(hundred)), "/cifar-100-binary.tar.gz");
  hundred.write("source/meta", "notes");
  REQUIRE_REFUSED(prepare_images(image_options(hundred)), "expected labelled images");
}

TEST_CASE("A MAT-file that claims more than it holds is refused", "[image_sources]") {
  const std::string header = std::string(124, ' ') + std::string("\0\1IM", 4);
  const auto read = [](const std::string& bytes) {
    read_mat_structs(bytes, "synsets", "meta.mat");
  };
  REQUIRE_REFUSED(read("MATLAB 7.3"), "of level 5");
  REQUIRE_REFUSED(read(header), "a struct array called synsets");
  REQUIRE_REFUSED(read(header + std::string("\x0E\0\0\0\xFF\xFF\xFF\xFF", 8)),
                  "claims 4294967295 bytes");
  // Flags, dimensions and an empty name.
  const auto array = [](uint32_t kind, uint32_t rows, const std::string& content) {
    const auto size = static_cast<uint32_t>(40 + content.size());
    return std::string(
               bytes_of(std::vector<uint32_t>{14, size, 6, 8, kind, 0, 5, 8, rows, 1, 1, 0})) +
           content;
  };
  const std::string number = array(6, 1, std::string(bytes_of(std::vector<uint32_t>{9, 8, 0, 0})));
  REQUIRE_REFUSED(read(header + array(1, 2'000'000'000, number)), "expected array 1 to hold");
  // libmatio would not skip a name of the type 0, and read it as the tag of a GiB of text.
  const std::vector<uint32_t> untyped{14, 56, 6, 8, 4, 0, 5, 8, 1, 1, 0, 8, 4, 1U << 30, 4, 0};
  REQUIRE_REFUSED(read(header + std::string(bytes_of(untyped))), "array 1 to hold");
  // Only a variable has a name, and no array within one.
  const std::vector<uint32_t> named{14, 56, 6, 8, 4, 0, 5, 8, 1, 1, 1, 8, 4, 1U << 30, 4, 0};
  REQUIRE_REFUSED(read(header + array(1, 1, std::string(bytes_of(named)))), "array 2 to hold");
  std::string cells = number;
  for (int depth = 0; depth < 17; ++depth) cells = array(1, 1, cells);
  REQUIRE_REFUSED(read(header + cells), "nested 16 deep");
}

}  // namespace phasor::test
