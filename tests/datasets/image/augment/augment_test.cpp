#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>

#include "datasets/image/augment/crops.h"
#include "datasets/image/augment/mixup_erasing.h"
#include "datasets/image/classification/image_dataset.h"
#include "datasets/image/codecs/codec.h"
#include "datasets/io/bytes.h"
#include "datasets/loader/loader.h"
#include "datasets/prepare/output_folder.h"
#include "platform/device/device.h"
#include "tests/support/folder.h"
#include "tests/support/tensors.h"

namespace phasor::test {
namespace {

constexpr int64_t kTrials = 20000;

template <class Draw>
at::Tensor many(const Draw& draw) {
  std::vector<double> values;
  values.reserve(kTrials);
  for (int64_t trial = 0; trial < kTrials; ++trial)
    values.push_back(draw(RandomStream(RandomKey(5).with(trial))));
  return at::tensor(values);
}

/// Image i has class i modulo `classes`, and `pixels(i)`.
void write_images(const fs::path& folder, int64_t shards, int64_t per_shard, int32_t classes,
                  const std::function<std::string(int64_t)>& pixels) {
  OutputFolder out(folder, {{"command", "a test"}});
  out.begin_unless_done("");
  const ClassMap map = ClassMap::numbered(classes);
  Manifest manifest = ImageDataset::manifest_for(map);
  ShardWriter shard(manifest.fields);
  for (int64_t i = 0; i < per_shard; ++i) {
    shard.add(
        {{ImageDataset::kImageField, pixels(i)},
         {ImageDataset::kLabelField, bytes_of(std::vector{static_cast<int32_t>(i % classes)})}});
  }
  const ShardEntry first = out.write_shard(shard, "train", "0");
  manifest.splits["train"].assign(shards, first);
  for (int64_t i = 1; i < shards; ++i) {
    manifest.splits["train"][i].file = fmt::format("train-{}.h5", i);
    fs::create_hard_link(folder / first.file, folder / manifest.splits["train"][i].file);
  }
  out.finish(manifest, {{ClassMap::kFile, map.text()}});
}

/// 25 images, each of its own class.
struct Pictures : Folder {
  explicit Pictures(bool plain) {
    write_images(path() / "data", 1, 25, 25, [&](int64_t i) {
      std::string pixels(size_t{3} * 20 * 30, static_cast<char>(10 * i));
      for (size_t at = 0; at < pixels.size() && !plain; ++at)
        pixels[at] = static_cast<char>(RandomKey(i).bits(at));
      return encode_pnm(pixels, {20, 30}, 3);
    });
  }

  /// Of 5 global batches of 21, with all ranks' samples in order.
  std::map<std::string, at::Tensor> seen(const AugmentOptions& augment, int ranks = 1,
                                         int64_t micro_batch = 21) const {
    const ImageOptions options{.image_size = {12, 16}, .mean = {0}, .deviation = {1}};
    const auto source = ImageDataset(path() / "data").training_samples(options, augment, 3, 1);
    std::map<std::string, std::vector<at::Tensor>> parts;
    for (int64_t step = 0; step < 5; ++step) {
      for (int rank = 0; rank < ranks; ++rank) {
        Loader loader(source, {.seed = 3,
                               .repeats = augment.repeats,
                               .global_batch = 21,
                               .micro_batch = micro_batch,
                               .rank = rank,
                               .ranks = ranks,
                               .first_position = 21 * step,
                               .workers = rank % 2});
        for (const Batch& batch : loader.next()) {
          parts["input"].push_back(patches_of(batch, options, 1, at::kFloat, 3));
          for (const char* name : {"labels", "partner_labels", "weights"}) {
            if (batch.tensors.contains(name)) parts[name].push_back(batch.tensors.at(name));
          }
        }
      }
    }
    std::map<std::string, at::Tensor> joined;
    for (const auto& [name, own] : parts) joined[name] = at::cat(own);
    return joined;
  }
};

}  // namespace

TEST_CASE("mixing shares have the moments of a beta distribution", "[images]") {
  const double alpha = GENERATE(0.01, 0.8, 1.0, 5.0);
  const at::Tensor shares = many([&](RandomStream draws) { return draws.beta(alpha); });
  CHECK(std::abs(shares.mean().item<double>() - 0.5) < 0.015);
  CHECK(std::abs((shares.var().item<double>() * 4 * ((2 * alpha) + 1)) - 1) < 0.04);
}

// The expected means are those of 200,000 draws of torchvision's RandomResizedCrop and of timm's
// rand_bbox and RandomErasing.
TEST_CASE("crops, cuts and holes have the sizes of torchvision's and timm's", "[images]") {
  const auto mean_share = [](Extent size, const auto& draw) {
    return many([&](RandomStream draws) {
             const Region region = draw(draws);
             if (region.top < 0 || region.left < 0 || region.bottom() > size.rows ||
                 region.right() > size.columns)
               FAIL("outside");
             return static_cast<double>(region.size.area()) / static_cast<double>(size.area());
           })
        .mean()
        .template item<double>();
  };
  CHECK(std::abs(mean_share({375, 500},
                            [](RandomStream draws) {
                              return random_region({375, 500}, {224, 224}, {}, draws);
                            }) -
                 0.4321) < 0.006);
  CHECK(std::abs(mean_share({224, 224},
                            [](RandomStream draws) {
                              return draw_mix({224, 224}, {.cutmix = 1}, draws).cut;
                            }) -
                 0.3178) < 0.006);
  CHECK(std::abs(
            mean_share({224, 224},
                       [](RandomStream draws) { return erased_region({224, 224}, 0.25, draws); }) -
            0.0442) < 0.003);
  RandomStream draws(RandomKey(0));
  CHECK(random_region({30, 3000}, {224, 224}, {}, draws) == Region{0, 1480, {30, 40}});
}

TEST_CASE("augmented samples do not depend on ranks, micro-batches or workers", "[images]") {
  const Pictures pictures(false);
  const AugmentOptions all{.repeats = 3,
                           .crop = GENERATE("resized", "padded"),
                           .three_augment = true,
                           .rand_augment = 2,
                           .colour_jitter = 0.3,
                           .erase = 0.5,
                           .mixup = 0.8,
                           .cutmix = 1};
  const auto expected = pictures.seen(all);
  for (const auto& [ranks, micro_batch] : {std::pair{2, 4}, std::pair{5, 1}}) {
    for (const auto& [name, found] : pictures.seen(all, ranks, micro_batch))
      CHECK(found.equal(expected.at(name)));
  }
  // The copies of an image differ.
  CHECK(expected.at("labels")[0].equal(expected.at("labels")[2]));
  CHECK(gap(expected.at("input")[0], expected.at("input")[2]) > 0.1);
}

TEST_CASE("a mix holds two different images, each by the weight of its label", "[images]") {
  const int64_t repeats = GENERATE(1, 3);
  const auto seen = Pictures(true).seen({.repeats = repeats, .mixup = 0.8, .cutmix = 1}, 2, 4);
  const at::Tensor& labels = seen.at("labels");
  const at::Tensor& weights = seen.at("weights");
  const at::Tensor mixed = weights < 1;
  CHECK(mixed.sum().item<int64_t>() > 90);
  CHECK_FALSE((mixed & labels.eq(seen.at("partner_labels"))).any().item<bool>());
  const at::Tensor brightness =
      ((weights * labels) + ((1 - weights) * seen.at("partner_labels"))) * 10 / 255;
  CHECK(gap(seen.at("input").mean({1, 2, 3}), brightness) < 1e-5);
  // An epoch of 25 shows every image once, or eight images three times and a ninth once.
  CHECK(labels.slice(0, 25, 50).bincount().eq(repeats).sum().item<int64_t>() ==
        (repeats == 1 ? 25 : 8));
}

TEST_CASE("erasing fills one rectangle with standard normal noise", "[images]") {
  const Pictures pictures(true);
  const at::Tensor erased = pictures.seen({.erase = 1}).at("input");
  const at::Tensor changed = erased != pictures.seen({}).at("input");
  const at::Tensor spanned = changed.any(1, true) & changed.any(2, true);
  CHECK(changed.equal(spanned));
  const at::Tensor values = erased.masked_select(changed);
  CHECK(values.numel() > 5000);
  CHECK(std::abs(values.mean().item<double>()) < 0.04);
  CHECK(std::abs(values.std().item<double>() - 1) < 0.04);
}

TEST_CASE("opening 1.28 million images takes no memory for each", "[images]") {
  const Folder folder;
  write_images(folder / "data", 641, 2000, 1000,
               [](int64_t) { return encode_pnm("x", {1, 1}, 1); });
  const uint64_t before = resident_bytes();
  const auto source = ImageDataset(folder / "data").training_samples({.image_size = {4}}, {}, 0, 1);
  const Batch batch = source->load(std::vector<SampleRef>{{1'281'999, 0}});
  CHECK(source->size() == 1'282'000);
  CHECK(batch.tensors.at("labels").item<int64_t>() == 999);
  CHECK(resident_bytes() < before + (uint64_t{10} << 20));
}

}  // namespace phasor::test
