#include "datasets/image/dense/batches.h"

#include <ATen/ATen.h>

#include "datasets/image/classification/image_dataset.h"
#include "datasets/image/dense/augment.h"
#include "platform/core/error.h"

namespace phasor {
namespace {

class DenseSamples final : public SampleSource {
 public:
  DenseSamples(int64_t count, std::function<Batch(std::span<const SampleRef>)> load)
      : count_(count), load_(std::move(load)) {}
  int64_t size() const override { return count_; }
  Batch load(std::span<const SampleRef> samples) const override { return load_(samples); }

 private:
  int64_t count_;
  std::function<Batch(std::span<const SampleRef>)> load_;
};

/// Calls `use` with a record, and adds the record's name to its errors.
template <class Use>
auto using_record(const DenseDataset& data, std::string_view split, int64_t index, const Use& use) {
  const AnnotatedImage record = data.read(split, index);
  try {
    return use(record);
  } catch (const UserError& error) {
    fail("{}: image {}, {}: {}", data.folder(), index, record.name, error.what());
  }
}

at::Tensor stacked_pixels(std::span<DenseSample> items, Extent size,
                          const DenseImageOptions& options) {
  const at::Tensor pixels = at::empty({std::ssize(items), size.rows, size.columns, 3}, at::kByte);
  const at::Tensor mean = (at::tensor(at::ArrayRef(options.images.statistics().mean)) * 255)
                              .round()
                              .to(at::kByte)
                              .repeat({size.columns, 1});
  for (int64_t i = 0; i < std::ssize(items); ++i) {
    const Extent own = items[i].image.size();
    if (own != size) pixels[i].copy_(mean);
    pixels[i].slice(0, 0, own.rows).slice(1, 0, own.columns).copy_(tensor_view(items[i].image));
  }
  return pixels;
}

at::Tensor stacked_masks(std::span<const DenseSample> items, Extent size) {
  const at::Tensor masks =
      at::full({std::ssize(items), size.rows, size.columns}, kIgnoredLabel, at::kByte);
  for (int64_t i = 0; i < std::ssize(items); ++i) {
    const Mask& mask = items[i].mask;
    for (int64_t y = 0; y < mask.size.rows; ++y) {
      std::copy_n(&mask.labels[y * mask.size.columns], mask.size.columns,
                  masks.data_ptr<uint8_t>() + (((i * size.rows) + y) * size.columns));
    }
  }
  return masks;
}

void add_objects(std::span<const DenseSample> items, Batch& batch) {
  std::vector<int64_t> sizes;
  std::vector<int64_t> counts;
  std::vector<int64_t> labels;
  std::vector<double> boxes;
  for (const DenseSample& item : items) {
    const Extent size = item.image.size();
    sizes.insert(sizes.end(), {size.rows, size.columns});
    counts.push_back(0);
    const auto rows = static_cast<double>(size.rows);
    const auto columns = static_cast<double>(size.columns);
    for (const ObjectAnnotation& object : item.objects) {
      if (object.is_crowd != 0) continue;
      const auto [left, top, width, height] = object.box;
      boxes.insert(boxes.end(), {(left + (width / 2)) / columns, (top + (height / 2)) / rows,
                                 width / columns, height / rows});
      labels.push_back(static_cast<int64_t>(object.label));
      ++counts.back();
    }
  }
  batch.host = {{"sizes", at::tensor(sizes).view({-1, 2})},
                {"positions", batch.positions},
                {"objects", at::tensor(counts)},
                {"labels", at::tensor(labels)},
                {"boxes", at::tensor(boxes).to(at::kFloat).view({-1, 4})}};
  batch.counts["objects"] = std::ssize(labels);
}

at::Tensor positions_of(std::span<const SampleRef> samples) {
  std::vector<int64_t> positions(samples.size());
  std::ranges::transform(samples, positions.begin(), &SampleRef::position);
  return at::tensor(positions);
}

}  // namespace

std::shared_ptr<SampleSource> dense_training_samples(const DenseDataset& data,
                                                     const DenseImageOptions& options,
                                                     uint64_t seed, DenseBatchHooks use) {
  if (data.images("train") == 0)
    fail("{}: expected images to train on, found only a validation split", data.folder());
  const RandomKey key = RandomKey(seed).with("augment");
  return std::make_shared<DenseSamples>(
      data.images("train"), [=, use = std::move(use)](std::span<const SampleRef> samples) {
        Batch batch{.positions = positions_of(samples),
                    .counts = {{"images", std::ssize(samples)}}};
        const auto augmented =
            options.detects ? augmented_for_detection : augmented_for_segmentation;
        std::vector<DenseSample> items;
        Extent size;
        for (const SampleRef& sample : samples) {
          items.push_back(
              using_record(data, "train", sample.index, [&](const AnnotatedImage& record) {
                return augmented(record, options, key.with(sample.position));
              }));
          const Extent own =
              use.padded(options.detects ? items.back().image.size() : options.images.size());
          size = {std::max(size.rows, own.rows), std::max(size.columns, own.columns)};
          batch.counts["tokens"] += use.tokens(own);
        }
        batch.tensors["pixels"] = stacked_pixels(items, size, options);
        if (options.detects) {
          add_objects(items, batch);
        } else {
          batch.tensors["masks"] = stacked_masks(items, size);
        }
        if (use.complete) use.complete(batch);
        return batch;
      });
}

std::shared_ptr<SampleSource> dense_evaluation_samples(const DenseEvalSet& items,
                                                       const DenseImageOptions& options,
                                                       std::vector<double> sides) {
  return std::make_shared<DenseSamples>(items.size(), [=, sides = std::move(sides)](
                                                          std::span<const SampleRef> samples) {
    TORCH_CHECK(samples.size() == 1, "validation images are loaded one at a time");
    const DenseSample item = using_record(
        items.data, items.split, items.records.at(samples[0].index),
        [&](const AnnotatedImage& record) {
          return DenseSample{decode_image(record.image),
                             options.detects ? Mask() : decode_mask(record.mask), record.objects};
        });
    Batch batch{.positions = positions_of(samples)};
    for (size_t i = 0; i < sides.size(); ++i) {
      Image image =
          resize(item.image, options.fitted(item.image.size(), sides[i]), options.images.filter());
      batch.tensors[fmt::format("pixels.{}", i)] = tensor_view(image).unsqueeze(0).clone();
    }
    if (options.detects) {
      add_objects({&item, 1}, batch);
    } else {
      batch.tensors["masks"] = stacked_masks({&item, 1}, item.mask.size);
    }
    batch.host["index"] = at::tensor(samples[0].index);
    return batch;
  });
}

}  // namespace phasor
