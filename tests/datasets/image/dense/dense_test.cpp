#include <ATen/ATen.h>

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>

#include "datasets/image/augment/photometric.h"
#include "datasets/image/dense/augment.h"
#include "datasets/image/dense/batches.h"
#include "datasets/image/dense/readers.h"
#include "datasets/image/dense/synthetic.h"
#include "tests/datasets/image/readers/sample_images.h"
#include "tests/support/folder.h"
#include "tests/support/refusal.h"

namespace phasor::test {
namespace {

std::string grey_image(Extent size) { return encode_pnm(std::string(size.area(), 'x'), size, 1); }

std::string mask_of(Extent size, const std::vector<uint16_t>& first) {
  Mask mask{size, first};
  mask.labels.resize(size.area(), 1);
  return encode_mask(mask);
}

/// ADEChallengeData2016 with two images to train on and one for validation.
struct SmallAde : Folder {
  SmallAde() {
    std::string table = "Idx\tRatio\tTrain\tVal\tName\r\n";
    for (int i = 1; i <= 150; ++i)
      table += fmt::format("{}\t0.1\t9\t1\tthing {}, object\r\n", i, i);
    write("ade/objectInfo150.txt", table);
    for (const std::string name : {"training/a", "training/b", "validation/c"}) {
      write("ade/images/" + name + ".ppm", grey_image({4, 6}));
      write("ade/annotations/" + name + ".png", mask_of({4, 6}, {0, 150, 7}));
    }
  }

  DenseDataset prepare(int64_t max_skipped = 0, const std::string& labels = "") const {
    prepare_dense([&] { return scan_mask_folders({{path() / "ade"}, labels}, path() / "out"); },
                  {.out = path() / "out", .max_skipped = max_skipped});
    return {path() / "out", kSegmentKind};
  }
};

/// Two images, of which the second has no object.
struct SmallCoco : Folder {
  SmallCoco() {
    write("coco/train2017/a.ppm", grey_image({20, 30}));
    write("coco/train2017/b.ppm", grey_image({20, 30}));
  }

  DenseDataset prepare(int64_t max_skipped = 0) const {
    write("coco/annotations/captions_train2017.json", "{}");
    write("coco/annotations/instances_train2017.json", "\xEF\xBB\xBF" + dump_json(file));
    prepare_dense([&] { return scan_coco({path() / "coco"}, {}, path() / "out"); },
                  {path() / "out", 0, max_skipped});
    return {path() / "out", kDetectKind};
  }

  Json file = Json::parse(R"({
    "categories": [{"id": 90, "name": "brush"}, {"id": 3, "name": "car"}],
    "images": [{"id": 5, "file_name": "a.ppm", "width": 30, "height": 20}, {"id": 8, "file_name": "b.ppm"}],
    "annotations": [
      {"id": 41, "image_id": 5, "category_id": 90, "bbox": [3, 2, 12, 10], "segmentation": [[1, 2]]},
      {"id": 42, "image_id": 5, "category_id": 3, "bbox": [0, 0, 9, 9], "iscrowd": 1, "area": 7,
       "segmentation": {"counts": [4], "size": [20, 30]}}]})");
};

}  // namespace

TEST_CASE("ADE20k's labels become classes from 0, and its 0 is ignored", "[dense_data]") {
  const DenseDataset data = SmallAde().prepare();
  CHECK(data.images("train") == 2);
  CHECK(data.classes().labels.at(149) == "thing 150");
  const SmallAde ade;
  const AnnotatedImage record = ade.prepare().read("val", 0);
  CHECK(record.name == "validation/c.ppm");
  const std::vector<uint16_t> labels = decode_mask(record.mask).labels;
  CHECK(std::vector(labels.begin(), labels.begin() + 4) == std::vector<uint16_t>{255, 149, 6, 0});
  CHECK(ade.prepare().fingerprint() == data.fingerprint());
  REQUIRE_REFUSED(DenseDataset(ade / "out", kDetectKind), "from `phasor prepare coco`");
}

TEST_CASE("a faulty mask is named, and can be left out", "[dense_data]") {
  const SmallAde ade;
  Image colours({4, 6});
  std::iota(colours.bytes().begin(), colours.bytes().end(), 0);
  const auto [file, content, words] = GENERATE_REF(table<std::string, std::string, std::string>(
      {{"annotations/training/b.png", mask_of({6, 4}, {}),
        "b.png: this mask is 4 pixels wide and 6 high, and its image 6 and 4"},
       {"annotations/training/b.png", mask_of({4, 6}, {1, 151}),
        "b.png: the label 151 at x = 1, y = 0 is out of range"},
       {"annotations/training/b.png", encode_png(colours),
        "b.png: expected labels as grey values or palette indices"},
       {"annotations/training/b.png", mask_of({4, 6}, {}).substr(0, 50), "b.png: a damaged PNG"},
       {"annotations/training/z.png", mask_of({4, 6}, {}), "z.png: this mask has no image"},
       {"images/training/z.ppm", grey_image({4, 6}), "z.ppm: it has no mask"}}));
  ade.write("ade/" + file, content);
  REQUIRE_REFUSED(ade.prepare(), words);
  CHECK(ade.prepare(1).images("train") == (file.ends_with("b.png") ? 1 : 2));
}

TEST_CASE("other masks need their labels stated", "[dense_data]") {
  const SmallAde ade;
  fs::remove(ade / "ade/objectInfo150.txt");
  REQUIRE_REFUSED(ade.prepare(), "as in --labels 0-20");
  REQUIRE_REFUSED(ade.prepare(0, "0-300"), "expected 2 to 255 classes");
  REQUIRE_REFUSED(ade.prepare(0, "0-x"), "--labels 0-x: expected values");
  const DenseDataset data = ade.prepare(0, "150, 0-1,7");
  CHECK(data.category_ids() == std::vector<int64_t>{0, 1, 7, 150});
  CHECK(decode_mask(data.read("val", 0).mask).labels.at(1) == 3);
}

TEST_CASE("COCO's boxes reach a batch without crowds, beside an image without objects",
          "[dense_data]") {
  const SmallCoco coco;
  const DenseDataset data = coco.prepare();
  CHECK(data.category_ids() == std::vector<int64_t>{3, 90});
  DenseImageOptions options(/*detects=*/true);
  options.images.image_size = {40};
  options.scale = {1, 1};
  options.crop = 0;
  options.flip = 1;
  const std::vector<SampleRef> both{{0, 0}, {1, 1}};
  const Batch batch =
      dense_training_samples(data, options, 0, {std::identity(), &Extent::area})->load(both);
  CHECK(batch.tensors.at("pixels").sizes() == at::IntArrayRef{2, 40, 60, 3});
  CHECK(batch.host.at("labels").equal(at::tensor({int64_t{1}})));
  CHECK(batch.host.at("boxes").allclose(at::tensor({0.7F, 0.35F, 0.4F, 0.5F})));
}

TEST_CASE("a faulty annotation is named, and can be left out", "[dense_data]") {
  SmallCoco coco;
  const auto [place, value, words] = GENERATE(table<std::string, Json, std::string>(
      {{"/annotations/0/bbox/3", 0, "annotations[0], id 41: the box [3,2,12,0] is degenerate"},
       {"/annotations/0/bbox/0", 30,
        "id 41: the box [30,2,12,10] is degenerate: it lies outside a.ppm"},
       {"/annotations/0/bbox", "wide", "id 41: expected [x, y, width, height]"},
       {"/annotations/1/category_id", 4, "id 42: its category_id 4 is out of range"},
       {"/annotations/1/image_id", 6, "id 42: it is for the image 6, which is missing"},
       {"/images/0/file_name", "gone.jpg", "the image 5, which has 2 annotations, is missing"},
       {"/images/0/width", 31,
        "a.ppm: it is 30 pixels wide and 20 high, and its annotations are for 31 and 20"}}));
  coco.file[Json::json_pointer(place)] = value;
  REQUIRE_REFUSED(coco.prepare(), words);
  CHECK(coco.prepare(1).images("train") == (place.starts_with("/images") ? 1 : 2));
}

TEST_CASE("a COCO file without its list of annotations is refused", "[dense_data]") {
  SmallCoco coco;
  coco.file.erase("annotations");
  REQUIRE_REFUSED(coco.prepare(), "expected COCO's annotations");
}

TEST_CASE("a test split of masks is kept if it has masks", "[dense_data]") {
  const SmallAde ade;
  ade.write("ade/images/testing/d.ppm", grey_image({4, 6}));
  SECTION("without") {
    ade.prepare();
    CHECK(split_sizes(ade / "out") == SplitSizes{{"train", 2}, {"val", 1}});
  }
  SECTION("with") {
    ade.write("ade/annotations/testing/d.png", mask_of({4, 6}, {}));
    ade.prepare();
    CHECK(split_sizes(ade / "out") == SplitSizes{{"train", 2}, {"val", 1}, {"test", 1}});
  }
  SECTION("alone") {
    ade.write("ade/annotations/testing/d.png", mask_of({4, 6}, {}));
    const MaskFolderOptions options{{ade / "ade/images/testing", ade / "ade/annotations/testing"},
                                    "0-1"};
    prepare_dense([&] { return scan_mask_folders(options, ade / "out"); }, {ade / "out"});
    CHECK(split_sizes(ade / "out") == SplitSizes{{"train", 0}, {"val", 0}, {"test", 1}});
  }
}

TEST_CASE("a test split of boxes is kept, and training stays whole beside it", "[dense_data]") {
  const SmallCoco coco;
  const auto sizes = [&](const std::vector<fs::path>& sources,
                         std::optional<double> fraction = {}) {
    const Folder out;
    prepare_dense([&] { return scan_coco(sources, coco / "coco/train2017", out / "data"); },
                  {out / "data", fraction});
    return split_sizes(out / "data");
  };
  const fs::path train = coco.write("train/boxes.json", dump_json(coco.file));
  const fs::path test = coco.write("test/boxes.json", dump_json(coco.file));
  const fs::path bare =
      coco.write("image_info_test.json", dump_json({{"images", coco.file["images"]}}));
  CHECK(sizes({train, test, bare}) == SplitSizes{{"train", 2}, {"val", 0}, {"test", 2}});
  CHECK(sizes({train, test}, 0.5) == SplitSizes{{"train", 1}, {"val", 1}, {"test", 2}});
  CHECK(sizes({train, bare}) == SplitSizes{{"train", 1}, {"val", 1}});
  CHECK(sizes({test}) == SplitSizes{{"train", 0}, {"val", 0}, {"test", 2}});
  CHECK(sizes({coco / "test"}) == SplitSizes{{"train", 0}, {"val", 0}, {"test", 2}});
  REQUIRE_REFUSED(sizes({train, coco.write("more.json", dump_json(coco.file))}),
                  R"(are both for the split "train")");
}

TEST_CASE("augmentation keeps masks and boxes on their shapes", "[dense_data]") {
  const bool detects = GENERATE(false, true);
  const std::string kind(detects ? kDetectKind : kSegmentKind);
  const Folder folder;
  prepare_synthetic_dense({.out = folder / "data", .kind = kind, .images = 40});
  const DenseDataset data(folder / "data", kind);
  DenseImageOptions options(detects);
  options.images.image_size = {80};
  options.photometric = 0;
  // A shape has 160 or more of its own colour, and all else less than 128.
  int64_t checked = 0;
  int64_t wrong = 0;
  std::set<Extent> sizes;
  for (int64_t index = 0; index < 40; ++index) {
    const DenseSample scene = (detects ? augmented_for_detection : augmented_for_segmentation)(
        data.read("train", index), options, RandomKey(index));
    const Extent size = *sizes.insert(scene.image.size()).first;
    for (int64_t at = 0; at < 3 * size.area(); ++at) {
      if (scene.image.bytes()[at] < 170) continue;
      const int64_t row = at / 3 / size.columns;
      const int64_t column = at / 3 % size.columns;
      const auto covers = [&](const ObjectAnnotation& object) {
        const auto [left, top, width, height] = object.box;
        return object.label == static_cast<double>(at % 3) &&
               std::abs(static_cast<double>(column) + 0.5 - left - (width / 2)) <= width / 2 &&
               std::abs(static_cast<double>(row) + 0.5 - top - (height / 2)) <= height / 2;
      };
      ++checked;
      wrong += (detects ? std::ranges::any_of(scene.objects, covers)
                        : scene.mask.labels[at / 3] == (at % 3) + 1)
                   ? 0
                   : 1;
    }
  }
  CHECK(sizes.size() > 5);
  CHECK(checked > 10000);
  CHECK(wrong < checked / 100);
}

TEST_CASE("saturation and hue change as in HSV", "[dense_data]") {
  // From Python's colorsys.
  const auto [saturation, hue, expected] =
      GENERATE(table<double, double, std::vector<uint8_t>>({{1, 120, {40, 200, 100}},
                                                            {0.5, 0, {200, 150, 120}},
                                                            {1.5, -30, {200, 0, 25}},
                                                            {1, 36, {200, 196, 40}}}));
  Image pixel({1, 1});
  std::ranges::copy(std::array{200, 100, 40}, pixel.row(0));
  adjust_colour(pixel, saturation, hue);
  CHECK(std::vector(pixel.bytes().begin(), pixel.bytes().end()) == expected);
}

}  // namespace phasor::test
