#include <fmt/ranges.h>

#include "datasets/image/classification/image_dataset.h"
#include "datasets/image/dense/batches.h"
#include "datasets/image/dense/drawing.h"
#include "launch/tasks/dense/dense_settings.h"
#include "launch/trainer/config/run_config.h"

namespace phasor {
namespace {

/// These two draw what a sample of `batch` holds on its image, and return its classes.
std::set<int64_t> show_mask(const Batch& batch, int64_t sample, Image& image) {
  const at::Tensor mask = batch.tensors.at("masks")[sample];
  const std::span labels(mask.data_ptr<uint8_t>(), mask.numel());
  draw_mask(image, labels);
  std::set<int64_t> classes(labels.begin(), labels.end());
  classes.erase(kIgnoredLabel);
  return classes;
}

std::set<int64_t> show_boxes(const Batch& batch, int64_t sample, Image& image) {
  const at::Tensor counts = batch.host.at("objects");
  const at::Tensor scale = batch.host.at("sizes")[sample].flip(0).repeat(2);
  const auto first = counts.slice(0, 0, sample).sum().item<int64_t>();
  std::set<int64_t> classes;
  for (int64_t object = first; object < first + counts[sample].item<int64_t>(); ++object) {
    const at::Tensor scaled = batch.host.at("boxes")[object].to(at::kDouble) * scale;
    const auto box = scaled.accessor<double, 1>();
    const auto label = batch.host.at("labels")[object].item<int64_t>();
    draw_box(image, {box[0] - (box[2] / 2), box[1] - (box[3] / 2), box[2], box[3]}, label);
    classes.insert(label);
  }
  return classes;
}

}  // namespace

std::vector<Picture> DenseSettings::preview(const RunConfig& config, int64_t count) const {
  Picture::check_size(config.config, data.images.size());
  const DenseDataset dataset(config.required_data_path(), config.task.task);
  const Batch batch = config.first_batch(
      dense_training_samples(dataset, data, config.task.seed,
                             {.padded = std::identity(), .tokens = &Extent::area}),
      count);
  std::vector<Picture> pictures;
  for (int64_t sample = 0; sample < count; ++sample) {
    const at::Tensor pixels = batch.tensors.at("pixels")[sample];
    Image image({pixels.size(0), pixels.size(1)});
    tensor_view(image).copy_(pixels);
    std::vector<std::string> names;
    for (const int64_t label : (data.detects ? show_boxes : show_mask)(batch, sample, image))
      names.push_back(dataset.classes().labels.at(label));
    pictures.push_back({tensor_view(image).clone(),
                        names.empty() ? "nothing" : fmt::to_string(fmt::join(names, ", "))});
  }
  return pictures;
}

}  // namespace phasor
