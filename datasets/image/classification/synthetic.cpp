#include "datasets/image/classification/synthetic.h"

#include "datasets/image/augment/random_stream.h"
#include "datasets/image/classification/image_dataset.h"
#include "datasets/image/codecs/codec.h"
#include "datasets/io/bytes.h"
#include "datasets/prepare/options.h"
#include "datasets/prepare/synthetic.h"

namespace phasor {
namespace {

constexpr int64_t kCells = 8;
constexpr int64_t kCellSide = 4;
constexpr int64_t kSide = kCells * kCellSide;

void paint_cell(std::string& pixels, int64_t cell, int channel) {
  for (int64_t i = 0; i < kCellSide * kCellSide; ++i) {
    const int64_t y = (cell / kCells * kCellSide) + (i / kCellSide);
    const int64_t x = (cell % kCells * kCellSide) + (i % kCellSide);
    pixels[(3 * ((y * kSide) + x)) + channel] = '\xFF';
  }
}

void add_squares(ShardWriter& shard, int64_t /*index*/, RandomKey key) {
  RandomStream draws(key);
  int64_t red = 0;
  int64_t blue = 0;
  const auto down = [&] { return (blue / kCells) - (red / kCells); };
  const auto across = [&] { return (blue % kCells) - (red % kCells); };
  // Nothing near a diagonal, where the answer would be in doubt.
  while (std::abs(std::abs(down()) - std::abs(across())) < 2) {
    red = draws.below(kCells * kCells);
    blue = draws.below(kCells * kCells);
  }
  const bool vertical = std::abs(down()) > std::abs(across());
  const std::vector<int32_t> label{vertical ? (down() < 0 ? 0 : 1) : (across() < 0 ? 2 : 3)};
  std::string pixels;
  for (int64_t i = 0; i < kSide * kSide; ++i)
    pixels.append(3, static_cast<char>(32 + draws.below(64)));
  paint_cell(pixels, red, 0);
  paint_cell(pixels, blue, 2);
  shard.add({{ImageDataset::kImageField, encode_pnm(pixels, {kSide, kSide}, 3)},
             {ImageDataset::kLabelField, bytes_of(label)}});
}

}  // namespace

void prepare_synthetic_images(const SyntheticImageOptions& options, const Communicator& world) {
  check_range("--samples", options.images, 1, 10'000'000);
  const std::vector<std::string> names{"above", "below", "left", "right"};
  const ClassMap classes{names, names};
  SyntheticData data{.manifest = ImageDataset::manifest_for(classes),
                     .train_records = options.images,
                     .train_per_val = 10,
                     .records_per_shard = 20'000,
                     .key = RandomKey(options.seed).with("synthetic images"),
                     .add_record = add_squares};
  data.request = {{"command", "prepare synthetic"},
                  {"--task", "image"},
                  {"--seed", options.seed},
                  {"--samples", options.images}};
  data.attachments[ClassMap::kFile] = classes.text();
  write_synthetic(options.out, std::move(data), world);
}

}  // namespace phasor
