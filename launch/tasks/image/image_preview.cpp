#include "datasets/image/classification/image_dataset.h"
#include "launch/tasks/image/image_settings.h"
#include "launch/trainer/config/run_config.h"

namespace phasor {

std::vector<Picture> ImageSettings::preview(const RunConfig& config, int64_t count) const {
  Picture::check_size(config.config, images.size());
  const ImageDataset data(config.required_data_path());
  const auto seed = static_cast<uint64_t>(config.task.seed);
  const Batch batch = config.first_batch(
      data.training_samples(images, augment, seed, 0, first_split(data.splits())), count,
      augment.repeats);
  const auto [mean, deviation] = images.statistics();
  const at::Tensor shown = (patches_of(batch, images, 1, at::kFloat, seed) *
                            at::tensor(at::ArrayRef<double>(deviation))) +
                           at::tensor(at::ArrayRef<double>(mean));
  std::vector<Picture> pictures;
  for (int64_t sample = 0; sample < count; ++sample) {
    const auto label = [&](const char* name) {
      return data.classes().labels.at(batch.tensors.at(name)[sample].item<int64_t>());
    };
    const double weight =
        batch.tensors.contains("weights") ? batch.tensors.at("weights")[sample].item<double>() : 1;
    pictures.push_back({(shown[sample] * 255).round().clamp(0, 255).to(at::kByte),
                        weight == 1 ? label("labels")
                                    : fmt::format("{:.2f} {} + {:.2f} {}", weight, label("labels"),
                                                  1 - weight, label("partner_labels"))});
  }
  return pictures;
}

}  // namespace phasor
