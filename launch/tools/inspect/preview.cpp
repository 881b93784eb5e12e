
#include "datasets/image/classification/image_dataset.h"
#include "datasets/image/codecs/codec.h"
#include "datasets/image/dense/dense_dataset.h"
#include "datasets/shards/dataset.h"
#include "launch/tools/inspect/inspect.h"
#include "launch/trainer/config/run_config.h"
#include "platform/core/arithmetic.h"
#include "platform/core/error.h"

namespace phasor {
namespace {

constexpr int64_t kPreviewRows = 4;
constexpr int64_t kPreviewColumns = 6;
constexpr int64_t kDefaultSide = 224;
constexpr int64_t kMinSide = 112;
constexpr int64_t kGap = 4;

/// For a data set without a config.
Settings default_settings(const fs::path& folder) {
  const std::string kind = read_manifest(folder).kind;
  int64_t side = kDefaultSide;
  const bool is_dense = kind == kSegmentKind || kind == kDetectKind;
  if (!is_dense) {
    const ImageDataset data(folder);
    side = std::min(side, data.size_of_first(first_split(data.splits())).rows);
  }
  return parse_overrides({"task=" + (is_dense ? kind : "image"), "model.preset=vit-tiny",
                          fmt::format("data.image_size={}", side)});
}

Settings settings_for(const PreviewRequest& request) {
  if (!is_dataset(request.path)) {
    if (!request.config.empty())
      fail("--config is for a data set; {} has a config of its own", request.path);
    return read_settings(
        (fs::exists(request.path / "config.toml") ? request.path : find_checkpoint(request.path)) /
        "config.toml");
  }
  Settings settings =
      request.config.empty() ? default_settings(request.path) : read_settings(request.config);
  extract(settings, "sweep.");
  settings["data.path"] = {{fs::absolute(request.path).string()}, "PATH"};
  return settings;
}

/// Takes uint8 [samples, height, width, 3].
Image contact_sheet(at::Tensor tiles) {
  const int64_t zoom = divide_up(kMinSide, tiles.size(1));
  if (zoom * tiles.size(2) <= Picture::kMostSide)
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
  const std::vector<Picture> pictures = config.own->preview(config, kPreviewRows * kPreviewColumns);
  if (pictures.empty()) config.config.refuse("task", "has no images for --preview to draw");
  TensorList tiles;
  Json rows = Json::array();
  for (const auto& [pixels, caption] : pictures) {
    rows[tiles.size() / kPreviewColumns].push_back(caption);
    tiles.push_back(pixels);
  }
  write_file_atomically(request.out, encode_png(contact_sheet(at::stack(tiles))));
  return rows;
}

}  // namespace phasor
