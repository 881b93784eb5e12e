#include "launch/inspect/preview.h"

#include "datasets/classification/image_dataset.h"
#include "datasets/images/codec.h"
#include "datasets/loader/loader.h"
#include "datasets/shards/describe.h"
#include "launch/inspect/conversations.h"
#include "launch/run/run_config.h"
#include "launch/tasks/image/image_settings.h"

namespace phasor {
namespace {

constexpr int64_t kPreviewRows = 4;
constexpr int64_t kPreviewColumns = 6;
constexpr int64_t kLeastSide = 112;
constexpr int64_t kMostSide = 1024;
constexpr int64_t kGap = 4;

std::string_view shown_split(const ImageDataset& data) {
  return data.images("train") > 0 ? "train" : "val";
}

Settings settings_for(const PreviewRequest& request) {
  if (!is_dataset(request.path)) {
    if (!request.config.empty())
      fail("--config is for a data set; {} has a config of its own", request.path);
    return read_settings(
        (fs::exists(request.path / "config.toml") ? request.path : find_checkpoint(request.path)) /
        "config.toml");
  }
  const ImageDataset data(request.path);
  const int64_t side = std::min<int64_t>(224, data.size_of_first(shown_split(data)).rows);
  Settings settings = request.config.empty()
                          ? parse_overrides({"task=image", "model.preset=vit-tiny",
                                             fmt::format("data.image_size={}", side)})
                          : read_settings(request.config);
  extract(settings, "sweep.");
  settings["data.path"] = {{fs::absolute(request.path).string()}, "PATH"};
  return settings;
}

/// Takes uint8 [samples, height, width, 3].
Image contact_sheet(at::Tensor tiles) {
  const int64_t zoom = (kLeastSide + tiles.size(1) - 1) / tiles.size(1);
  if (zoom * tiles.size(2) <= kMostSide)
    tiles = tiles.repeat_interleave(zoom, 1).repeat_interleave(zoom, 2);
  const at::Tensor sheet =
      at::constant_pad_nd(tiles, {0, 0, kGap / 2, kGap / 2, kGap / 2, kGap / 2}, 255)
          .unflatten(0, {kPreviewRows, kPreviewColumns})
          .transpose(1, 2)
          .flatten(2, 3)
          .flatten(0, 1);
  Image image({sheet.size(0), sheet.size(1)});
  tensor_view(image).copy_(sheet);
  return image;
}

}  // namespace

Json write_preview(const PreviewRequest& request) {
  if (fs::is_directory(request.out))
    fail("--preview {}: expected a file, found a folder", request.out);
  if (holds_conversations(request.path)) {
    if (!request.config.empty() || !request.assignments.empty())
      fail("--config and --set are for images; {} is shown as it is stored", request.path);
    return preview_conversations(request.path, request.out);
  }
  const RunConfig config(overlay(settings_for(request), parse_overrides(request.assignments)),
                         (request.config.empty() ? request.path : request.config).string());
  const auto& own = config.of<ImageSettings>();
  if (std::ranges::max(own.images.image_size) > kMostSide)
    config.config.refuse("data.image_size",
                         fmt::format("is over the {} that a preview draws", kMostSide));
  const ImageDataset data(config.required_data_path());
  const auto seed = static_cast<uint64_t>(config.task.seed);
  constexpr int64_t kSamples = kPreviewRows * kPreviewColumns;
  Loader loader(data.training_samples(own.images, own.augment, seed, 0, shown_split(data)),
                {.seed = seed,
                 .shuffle = config.train.shuffle,
                 .shuffle_block = config.train.shuffle_block,
                 .repeats = own.augment.repeats,
                 .global_batch = kSamples,
                 .micro_batch = kSamples,
                 .workers = 0});
  const Batch batch = loader.next().at(0);
  const auto [mean, deviation] = own.images.statistics();
  const at::Tensor shown = (patches_of(batch, own.images, 1, at::kFloat, seed) *
                            at::tensor(at::ArrayRef<double>(deviation))) +
                           at::tensor(at::ArrayRef<double>(mean));
  write_file_atomically(
      request.out, encode_png(contact_sheet((shown * 255).round().clamp(0, 255).to(at::kByte))));

  Json rows = Json::array();
  for (int64_t sample = 0; sample < kSamples; ++sample) {
    const auto label = [&](const char* name) {
      return data.classes().labels.at(batch.tensors.at(name)[sample].item<int64_t>());
    };
    const double weight =
        batch.tensors.contains("weights") ? batch.tensors.at("weights")[sample].item<double>() : 1;
    rows[sample / kPreviewColumns].push_back(
        weight == 1 ? label("labels")
                    : fmt::format("{:.2f} {} + {:.2f} {}", weight, label("labels"), 1 - weight,
                                  label("partner_labels")));
  }
  return rows;
}

}  // namespace phasor
