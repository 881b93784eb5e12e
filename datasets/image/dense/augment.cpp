#include "datasets/image/dense/augment.h"

#include "datasets/image/augment/photometric.h"
#include "platform/core/error.h"
#include "platform/train/batch.h"

namespace phasor {
namespace {

/// The `part` of `mask` once it is resized to `size`, by the nearest centres.
Mask mask_part(const Mask& mask, Extent size, const Region& part) {
  const auto source = [](int64_t at, int64_t from, int64_t to) {
    return ((2 * at) + 1) * from / (2 * to);
  };
  std::vector<int64_t> columns;
  for (int64_t x = part.left; x < part.right(); ++x)
    columns.push_back(source(x, mask.size.columns, size.columns));
  Mask result{part.size, std::vector<uint16_t>(part.size.area())};
  auto out = result.labels.begin();
  for (int64_t y = part.top; y < part.bottom(); ++y) {
    const uint16_t* row = &mask.labels[source(y, mask.size.rows, size.rows) * mask.size.columns];
    for (const int64_t x : columns) *out++ = row[x];
  }
  return result;
}

bool is_varied(const Mask& mask, double most_of_one) {
  std::vector<int64_t> counts(kIgnoredLabel + 1);
  for (const uint16_t label : mask.labels) ++counts.at(label);
  const int64_t labelled = mask.size.area() - std::exchange(counts.back(), 0);
  return static_cast<double>(std::ranges::max(counts)) <
         most_of_one * static_cast<double>(labelled);
}

Region placed_within(Extent whole, Extent part, RandomStream& draws) {
  const Extent size{std::min(part.rows, whole.rows), std::min(part.columns, whole.columns)};
  return {draws.below(whole.rows - size.rows + 1), draws.below(whole.columns - size.columns + 1),
          size};
}

/// DETR resizes to a shorter side of 400, 500 or 600 pixels, and takes sides of 384 to 600.
Region detection_crop(Extent whole, RandomStream& draws) {
  const double pixel = static_cast<double>(std::min(whole.rows, whole.columns)) /
                       static_cast<double>(400 + (100 * draws.below(3)));
  const auto side = [&] {
    return std::max<int64_t>(1, std::llround(pixel * draws.uniform(384, 600)));
  };
  return placed_within(whole, {side(), side()}, draws);
}

void flip_and_distort(DenseSample& item, const DenseImageOptions& options, RandomKey key) {
  distort_photometrically(item.image, options.photometric, RandomStream(key.with("photometric")));
  if (!RandomStream(key.with("flip")).chance(options.flip)) return;
  item.image = mirrored(item.image);
  const int64_t columns = item.image.size().columns;
  for (auto row = item.mask.labels.begin(); row != item.mask.labels.end(); row += columns)
    std::reverse(row, row + columns);
  for (ObjectAnnotation& object : item.objects)
    object.box.left = static_cast<double>(columns) - object.box.left - object.box.width;
}

}  // namespace

DenseSample augmented_for_segmentation(const AnnotatedImage& record,
                                       const DenseImageOptions& options, RandomKey key) {
  constexpr int kRedraws = 10;
  const Image image = decode_image(record.image);
  const Mask mask = decode_mask(record.mask);
  if (mask.size != image.size()) fail("its mask has another size");
  RandomStream draws(key.with("crop"));
  const Extent size =
      options.fitted(image.size(), static_cast<double>(options.side()) *
                                       draws.uniform(options.scale[0], options.scale[1]));
  Region part;
  Mask labels;
  for (int draw = 0; draw <= kRedraws; ++draw) {
    part = placed_within(size, options.images.size(), draws);
    labels = mask_part(mask, size, part);
    if (part.size == size || options.most_of_one_class == 1 ||
        is_varied(labels, options.most_of_one_class))
      break;
  }
  DenseSample item{resize(image, size, options.images.filter(), part), std::move(labels)};
  flip_and_distort(item, options, key);
  return item;
}

DenseSample augmented_for_detection(const AnnotatedImage& record, const DenseImageOptions& options,
                                    RandomKey key) {
  RandomStream draws(key.with("crop"));
  Region part;
  const Image image = decode_image(record.image, [&](Extent whole) {
    return part = draws.chance(options.crop) ? detection_crop(whole, draws) : Region{0, 0, whole};
  });
  const auto side = static_cast<double>(options.side());
  const Extent size =
      DenseImageOptions::fitted(part.size, side * draws.uniform(options.scale[0], options.scale[1]),
                                side * options.scale[1] * options.long_ratio);
  DenseSample item{resize(image, size, options.images.filter())};
  const auto moved = [](double edge, int64_t start, int64_t from, int64_t to) {
    return std::clamp((edge - static_cast<double>(start)) / static_cast<double>(from), 0.0, 1.0) *
           static_cast<double>(to);
  };
  const auto across = [&](double x) {
    return moved(x, part.left, part.size.columns, size.columns);
  };
  const auto down = [&](double y) { return moved(y, part.top, part.size.rows, size.rows); };
  for (ObjectAnnotation object : record.objects) {
    const auto [left, top, width, height] = object.box;
    object.box = {across(left), down(top), across(left + width) - across(left),
                  down(top + height) - down(top)};
    if (object.is_crowd == 0 && std::min(object.box.width, object.box.height) > 1e-5)
      item.objects.push_back(object);
  }
  flip_and_distort(item, options, key);
  return item;
}

}  // namespace phasor
