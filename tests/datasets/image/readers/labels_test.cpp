#include <catch2/generators/catch_generators.hpp>

#include "tests/datasets/image/readers/sample_images.h"

namespace phasor::test {
namespace {

using Names = std::vector<std::string>;

/// Prepares these files, and gives the labels of both splits.
std::pair<Labels, Labels> labels_for(const Names& files, const std::string& table = "") {
  const Folder folder;
  write_images(folder, files);
  PrepareImagesOptions options = image_options(folder);
  if (!table.empty()) options.input.labels = folder.write("labels.csv", table);
  prepare_images(options);
  return {stored_labels(options.out, "train"), stored_labels(options.out, "val")};
}

}  // namespace

TEST_CASE("Validation that lacks classes keeps the numbers of training", "[image_sources]") {
  const auto [train, val] = labels_for(
      {"train/b/1.jpg", "train/a/1.JPEG", "train/10/1.png", "train/9/deep/1.png", "val/b/1.jpg"});
  CHECK(train == Labels{{"train/10/1.png", 0},
                        {"train/9/deep/1.png", 1},
                        {"train/a/1.JPEG", 2},
                        {"train/b/1.jpg", 3}});
  CHECK(val == Labels{{"val/b/1.jpg", 3}});
}

TEST_CASE("A validation class that training lacks is refused", "[image_sources]") {
  REQUIRE_REFUSED(
      labels_for({"train/cat/1.jpg", "train/dog/1.jpg", "val/cat/1.jpg", "val/dogs/1.jpg"}),
      R"(found "dogs"; the nearest is "dog")");
}

TEST_CASE("A flat validation folder is refused without labels, and read with them",
          "[image_sources]") {
  const Names files{"train/cat/1.jpg", "train/dog/2.jpg", "val/1.jpg", "val/2.jpg"};
  REQUIRE_REFUSED(labels_for(files), "expected a class for each validation image");
  REQUIRE_REFUSED(labels_for(files), "--labels");
  const std::string table =
      GENERATE(as<std::string>(), "1.jpg,dog\n2.jpg,cat", "name,class\n1,dog\n2,cat\n",
               "Bild,Tier\n1.jpg,dog\n2.jpg,cat\n",
               "\xEF\xBB\xBFName,CLASS\r\n\r\n\"1.JPG\", \"Dog\"\r\n,\r\n 2.jpg ,cat,\r\n",
               "My labels\n\nsize;Label;File name\n3,5;dog;val\\1.jpg\n4;cat;./val/2.jpg\n",
               "1.jpg\tdog\r2.jpg\tcat\r",
               std::string("\xFF\xFE"
                           "1\0,\0d\0o\0g\0\n\0"
                           "2\0,\0c\0a\0t\0",
                           24));
  const auto [train, val] = labels_for(files, table);
  CHECK(train == Labels{{"train/cat/1.jpg", 0}, {"train/dog/2.jpg", 1}});
  CHECK(val == Labels{{"val/1.jpg", 1}, {"val/2.jpg", 0}});
}

TEST_CASE("Mistakes in a table of labels name their line", "[image_sources]") {
  const Names files{"1.jpg", "2.jpg"};
  REQUIRE_REFUSED(labels_for(files, "1.jpg,a\n"), "found none for");
  REQUIRE_REFUSED(labels_for(files, "1.jpg,a\n2.jpg,b\n1.jpg,c\n"), "line 3: expected one class");
  REQUIRE_REFUSED(labels_for(files, "1.jpg,a\n2.jpg,\n"), "line 2: expected an image's name and");
  REQUIRE_REFUSED(labels_for(files, "1.jpg,a\n2.jpg,b,c\n"), "line 2: expected 2 columns, found 3");
  REQUIRE_REFUSED(labels_for(files, "1.jpg,a\n2.jpg,\"b\n"), "line 2: expected a closing quote");
  REQUIRE_REFUSED(labels_for(files, "1.jpg,a\n2.jpg,caf\xE9\n"), "invalid UTF-8 on line 2");
  REQUIRE_REFUSED(labels_for(files, "a,1.jpg\nb,2.jpg\n"),
                  "does not name them in its first column");
  REQUIRE_REFUSED(labels_for(files, "name,class\n"), "expected rows");
  REQUIRE_REFUSED(labels_for({"train/1.jpg", "val/1.jpg"}, "1.jpg,a\n"), "give their folders too");
  REQUIRE_REFUSED(labels_for({"a/1.jpg", "b/2.jpg"}, "3.jpg,a\n"), "that have no class yet");
}

TEST_CASE("A table keeps its numbers, and overrules folders that are no classes",
          "[image_sources]") {
  CHECK(labels_for({"part1/a.jpg", "part2/b.jpg"}, "a,10\nb,2\n").first ==
        Labels{{"part1/a.jpg", 10}, {"part2/b.jpg", 2}});
  CHECK(labels_for({"train/10/a.jpg", "train/2/b.jpg", "val/c.jpg"}, "c,2\n").second ==
        Labels{{"val/c.jpg", 2}});
}

TEST_CASE("The folder called N is class N", "[image_sources]") {
  const Folder folder;
  const std::vector<int32_t> numbers =
      GENERATE(std::vector{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11}, std::vector{3, 7, 11});
  const size_t digits = GENERATE(1, 5);
  Labels expected;
  for (const int32_t number : numbers)
    expected[fmt::format("val/{:0{}}/a.png", number, digits)] = number;
  for (const auto& [name, number] : expected) write_images(folder, {name});
  prepare_images(image_options(folder));
  CHECK(stored_labels(folder / "data", "val") == expected);
  CHECK(stored_classes(folder / "data").names.empty());
  CHECK(stored_classes(folder / "data").labels ==
        Names{"0", "1", "2", "3", "4", "5", "6", "7", "8", "9", "10", "11"});
}

TEST_CASE("Numbered folders go with the numbers of a table and of .cls files", "[image_sources]") {
  const Folder folder;
  write_images(folder, {"train/a.jpg", "train/b.jpg", "val/2/c.jpg", "val/10/d.jpg", "test/e.jpg"});
  folder.write("source/train/a.cls", "2");
  folder.write("source/train/b.cls", "10");
  PrepareImagesOptions options = image_options(folder);
  options.input.labels = folder.write("labels.csv", "e.jpg,10.0\n");
  prepare_images(options);
  CHECK(stored_labels(options.out, "val") == Labels{{"val/2/c.jpg", 2}, {"val/10/d.jpg", 10}});
  CHECK(stored_labels(options.out, "test") == Labels{{"test/e.jpg", 10}});
}

TEST_CASE("Tiny-ImageNet is read as it is downloaded", "[image_sources]") {
  const Folder folder;
  write_images(
      folder, {"train/n02124075/images/n02124075_0.JPEG", "train/n01443537/images/n01443537_0.JPEG",
               "val/images/val_0.JPEG", "val/images/val_1.JPEG", "test/images/test_0.JPEG"});
  folder.write("source/train/n02124075/n02124075_boxes.txt", "n02124075_0.JPEG\t0\t10\t63\t58\n");
  folder.write("source/val/val_annotations.txt",
               "val_0.JPEG\tn02124075\t0\t32\t44\t62\nval_1.JPEG\tn01443537\t5\t5\t9\t9\n");
  folder.write("source/wnids.txt", "n02124075\nn01443537\n");
  folder.write(
      "source/words.txt",
      "n00001740\tentity\nn01443537\tgoldfish, Carassius auratus\nn02124075\tEgyptian cat\n");
  PrepareImagesOptions options = image_options(folder);
  options.val_fraction.reset();
  SECTION("whole") {
    prepare_images(options);
    CHECK(split_sizes(options.out) == SplitSizes{{"train", 2}, {"val", 2}});
  }
  SECTION("without its training split") {
    fs::remove_all(folder / "source/train");
    prepare_images(options);
  }
  CHECK(stored_labels(options.out, "val") ==
        Labels{{"val/images/val_0.JPEG", 1}, {"val/images/val_1.JPEG", 0}});
  CHECK(stored_classes(options.out).labels == Names{"goldfish, Carassius auratus", "Egyptian cat"});
}

TEST_CASE("Accents match whether they are composed or not", "[image_sources]") {
  const auto [train, val] = labels_for({"train/a/1.jpg", "train/e\u0301/1.jpg", "val/\u00F6.jpg"},
                                       "o\u0308.jpg,\u00E9\n");
  CHECK(val == Labels{{"val/\u00F6.jpg", 1}});
}

TEST_CASE("A class may be called like a split", "[image_sources]") {
  CHECK(labels_for({"cat/1.jpg", "train/1.jpg"}).first ==
        Labels{{"cat/1.jpg", 0}, {"train/1.jpg", 1}});
  const auto [train, val] = labels_for({"train/bullet_train/1.jpg", "train/test_tube/1.jpg",
                                        "train/train/1.jpg", "val/train/1.jpg"});
  CHECK(train.size() == 3);
  CHECK(val == Labels{{"val/train/1.jpg", 2}});
}

TEST_CASE("Wrappers, strays and litter make no classes", "[image_sources]") {
  const Labels expected{
      {"x/train/y/a/1.jpg", 0}, {"x/train/y/b/1.jpg", 1}, {"x/train/y/b/2.jpg", 1}};
  const auto [train, val] = labels_for(
      {"x/train/y/a/1.jpg", "x/train/y/b/1.jpg", "x/train/y/b/2.jpg", "x/train/y/b/._2.jpg",
       "x/train/y/b/2.xml", "x/train/y/stray.jpg", "x/valid/a/1.jpg", "x/logo.png", "x/docs/1.png",
       "x/figures/1.png", "x/samples/1.png", "x/train/y/.ipynb_checkpoints/1.jpg"});
  CHECK(train == expected);
  CHECK(val == Labels{{"x/valid/a/1.jpg", 0}});
}

TEST_CASE("A test split is kept if it has labels, and never serves for validation",
          "[image_sources]") {
  const auto sizes = [](Names files, std::optional<double> val_fraction = {}) {
    const Folder folder;
    files.insert(files.end(), {"train/a/1.jpg", "train/b/1.jpg"});
    write_images(folder, files);
    PrepareImagesOptions options = image_options(folder);
    options.val_fraction = val_fraction;
    prepare_images(options);
    for (const auto& [name, label] : stored_labels(options.out, "val"))
      CHECK(!name.starts_with("test"));
    return split_sizes(options.out);
  };
  const Names test{"test/a/1.jpg", "test/a/2.jpg", "test/b/1.jpg", "test/b/2.jpg", "test/b/3.jpg"};
  CHECK(sizes(test) == SplitSizes{{"train", 2}, {"val", 0}, {"test", 5}});
  CHECK(sizes(test, 0.5) == SplitSizes{{"train", 1}, {"val", 1}, {"test", 5}});
  CHECK(sizes(test, 1) == SplitSizes{{"train", 0}, {"val", 2}, {"test", 5}});
  CHECK(sizes({"test/b/1.jpg", "val/a/1.jpg"}) ==
        SplitSizes{{"train", 2}, {"val", 1}, {"test", 1}});
  CHECK(sizes({"test/1.jpg", "test/2.jpg"}) == SplitSizes{{"train", 1}, {"val", 1}});
  CHECK(sizes({"test/unknown/1.jpg"}) == SplitSizes{{"train", 1}, {"val", 1}});
}

TEST_CASE("A lone test folder is the test split", "[image_sources]") {
  const Folder folder;
  write_images(folder, {"test/a/1.jpg", "test/b/1.jpg"});
  prepare_images(
      {.input = ImageSourceOptions{.sources = {folder / "source/test"}}, .out = folder / "data"});
  CHECK(split_sizes(folder / "data") == SplitSizes{{"train", 0}, {"val", 0}, {"test", 2}});
}

TEST_CASE("Sources may be the classes or the splits themselves", "[image_sources]") {
  const Folder folder;
  write_images(folder,
               {"cat/1.jpg", "cat/2.jpg", "cat/more/3.jpg", "train/1.jpg", "my_val/cat/4.jpg"});
  PrepareImagesOptions options = image_options(folder);
  SECTION("classes") {
    options.input.sources = {folder / "source/train/", folder / "source/cat",
                             folder / "source/cat/1.jpg"};
    prepare_images(options);
    CHECK(stored_classes(options.out).names == Names{"cat", "train"});
    CHECK(stored_images(options.out, "train").size() == 4);
  }
  SECTION("validation alone, with the classes of a synset mapping") {
    write_images(folder, {"val/n00000002/1.jpg"});
    options.input.sources = {
        folder / "source/val",
        folder.write("LOC_synset_mapping.txt", "n00000002 b, bee\r\nn00000001 a\r\n")};
    prepare_images(options);
    CHECK(stored_images(options.out, "train").empty());
    CHECK(stored_labels(options.out, "val") == Labels{{"val/n00000002/1.jpg", 1}});
    CHECK(stored_classes(options.out).labels == Names{"a", "b, bee"});
  }
}

TEST_CASE("Class numbers must be whole, known, and not mixed with names", "[image_sources]") {
  const Folder folder;
  write_images(folder, {"train/a.jpg", "train/b.jpg"});
  folder.write("source/train/a.cls", "0");
  const auto refusal = [&] { return refusal_of([&] { prepare_images(image_options(folder)); }); };
  using Catch::Matchers::ContainsSubstring;
  CHECK_THAT(refusal(), ContainsSubstring("b.jpg: expected a .cls file"));
  folder.write("source/train/b.cls", "99999999999");
  CHECK_THAT(refusal(), ContainsSubstring("b.cls: expected a class number"));
  folder.write("source/train/b.cls", "1\n");
  write_images(folder, {"val/c_n01440764.jpg"});
  CHECK_THAT(refusal(), ContainsSubstring("has a class name, but"));
  folder.write("source/val/c_n01440764.cls", "2");
  CHECK_THAT(refusal(), ContainsSubstring("0 to 1, found 2"));
}

}  // namespace phasor::test
