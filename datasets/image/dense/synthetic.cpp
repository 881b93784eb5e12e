#include "datasets/image/dense/synthetic.h"

#include <numeric>

#include "datasets/image/augment/random_stream.h"
#include "datasets/image/dense/dense_dataset.h"
#include "datasets/prepare/options.h"
#include "datasets/prepare/synthetic.h"

namespace phasor {
namespace {

constexpr Extent kShapesSize{64, 64};

/// `x` and `y` run from -1 to 1 across the shape's box.
bool is_within(int64_t shape, double x, double y) {
  if (shape == 0) return (x * x) + (y * y) <= 1;
  return shape == 1 || 2 * std::abs(x) <= y + 1.15;
}

bool touches(const Box& one, const Box& other) {
  return one.left < other.left + other.width && other.left < one.left + one.width &&
         one.top < other.top + other.height && other.top < one.top + one.height;
}

AnnotatedImage random_shapes(int64_t number, RandomKey key) {
  RandomStream draws(key);
  std::string pixels;
  for (int64_t i = 0; i < kShapesSize.area(); ++i)
    pixels.append(3, static_cast<char>(64 + draws.below(64)));
  Mask mask{kShapesSize, std::vector<uint16_t>(kShapesSize.area())};
  AnnotatedImage item{.name = fmt::format("scene {}", number), .id = number + 1};
  for (int64_t tries = draws.chance(0.05) ? 0 : 4; tries > 0 && item.objects.size() < 3; --tries) {
    const int64_t shape = draws.below(3);
    const int64_t side = 14 + draws.below(18);
    const int64_t left = draws.below(kShapesSize.columns - side + 1);
    const int64_t top = draws.below(kShapesSize.rows - side + 1);
    const auto length = static_cast<double>(side);
    ObjectAnnotation object{{static_cast<double>(left), static_cast<double>(top), length, length},
                            0,
                            static_cast<double>(shape)};
    if (std::ranges::any_of(item.objects, [&](const ObjectAnnotation& other) {
          return touches(other.box, object.box);
        }))
      continue;
    std::string colour;
    for (int64_t channel = 0; channel < 3; ++channel)
      colour += static_cast<char>((channel == shape ? 160 : 0) + draws.below(96));
    const auto across = [&](int64_t at) {
      return (static_cast<double>((2 * at) + 1) / length) - 1;
    };
    for (int64_t i = 0; i < side * side; ++i) {
      if (!is_within(shape, across(i % side), across(i / side))) continue;
      const int64_t at = ((top + (i / side)) * kShapesSize.columns) + left + (i % side);
      pixels.replace(3 * at, 3, colour);
      mask.labels[at] = static_cast<uint16_t>(shape + 1);
      ++object.area;
    }
    item.objects.push_back(object);
  }
  item.image = encode_pnm(pixels, kShapesSize, 3);
  item.mask = encode_mask(mask);
  return item;
}

}  // namespace

void prepare_synthetic_dense(const SyntheticDenseOptions& options, const Communicator& world) {
  check_range("--samples", options.images, 1, 10'000'000);
  const bool has_masks = options.kind == kSegmentKind;
  std::vector<std::string> names{"disc", "square", "triangle"};
  if (has_masks) names.insert(names.begin(), "background");
  std::vector<int64_t> ids(names.size());
  std::iota(ids.begin(), ids.end(), has_masks ? 0 : 1);
  SyntheticData data{.manifest = DenseDataset::manifest_for(options.kind, ids),
                     .train_records = options.images,
                     .train_per_val = 20,
                     .records_per_shard = 10'000,
                     .key = RandomKey(options.seed).with("synthetic scenes")};
  data.request = {{"command", "prepare synthetic"},
                  {"--task", options.kind},
                  {"--seed", options.seed},
                  {"--samples", options.images}};
  data.attachments[ClassMap::kFile] = ClassMap{names, names}.text();
  data.add_record = [&](ShardWriter& shard, int64_t index, RandomKey key) {
    random_shapes(index, key).add_to(shard, options.kind);
  };
  write_synthetic(options.out, std::move(data), world);
}

}  // namespace phasor
