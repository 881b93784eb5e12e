#include <ATen/ATen.h>
#include <torch/version.h>

#include "datasets/video/features/fill_cache.h"
#include "launch/tasks/video/video_samples.h"
#include "launch/trainer/run/run_folder.h"
#include "platform/core/checksum.h"
#include "platform/core/installation.h"
#include "platform/device/transfer.h"

namespace phasor {
namespace {

/// Enough rows for a GPU's matmuls, and little memory beside a training step's.
constexpr int64_t kPatchesPerChunk = 4096;

/// Of the weights as they compute, wherever they came from.
std::string tower_checksum(const ParameterStore& parameters) {
  Checksum checksum;
  for (const Parameter& parameter : parameters.all()) {
    if (part_of(parameter.spec().name) != "tower") continue;
    TORCH_CHECK(parameter.is_frozen(), parameter.spec().name, " is trained, and cannot be cached");
    const at::Tensor values = Readback(parameter.value().detach()).wait().contiguous();
    checksum.add(parameter.spec().name);
    checksum.add(values.const_data_ptr(), values.nbytes());
  }
  return checksum.hex();
}

}  // namespace

int64_t VideoSamples::frames_per_chunk() const {
  return std::max<int64_t>(1, kPatchesPerChunk / model_.patches().area());
}

Json VideoSamples::cache_key(const Hardware& hardware) const {
  const auto is_of_tower = [](const Key& key) {
    return key.name.starts_with(kTowerPrefix) && key.name != "tower.plugins";
  };
  Json key{{"data", data_.value().fingerprint()},
           {"frames", own_.frames},
           {"weights", tower_checksum(model_.parameters())},
           {"settings", config_.config.assignments(is_of_tower)},
           {"plugins", own_.model.tower.encoding.plugin_checksums()},
           {"blocks", own_.model.tower_blocks()},
           {"pooling", own_.model.pooling},
           {"device", hardware.device.is_cuda() ? "cuda" : "cpu"},
           {"kernels", config_.device.kernels},
           {"phasor", version()}};
  // An exact run's bits must not depend on which run has filled the cache.
  if (config_.parallel.exact) key["exact"] = {hardware.model, TORCH_VERSION, hardware.threads};
  return key;
}

bool VideoSamples::cache_features(const Precomputation& request) {
  if (cache_) return true;
  const Hardware& hardware = request.hardware;
  const Communicator& ranks = request.ranks;
  std::string key;
  const Lockstep lockstep(model_.parameters());
  ranks.together([&] {
    lockstep.forward([&] {
      if (ranks.is_root()) key = dump_json(cache_key(hardware));
    });
  });
  key = ranks.broadcast(key);
  const auto samples = of("train", 0, own_.frames, /*shuffles=*/false);
  std::shared_ptr<const FeatureCache> cache;
  ranks.together([&] {
    cache = std::make_shared<FeatureCache>(own_.feature_cache.value(), Json::parse(key),
                                           feature_shape(hardware.precision),
                                           samples->frames_of_media());
  });
  const FillOptions options{
      .decode = [&](int64_t first, int64_t end) { return samples->pixels_of_media(first, end); },
      .encode = [&](const at::Tensor& pixels) { return model_.frozen_features(pixels); },
      .lockstep = lockstep,
      .frames_at_once = frames_per_chunk(),
      .device = hardware.device,
      .workers = config_.train.worker_count(),
      .timeout_seconds = config_.parallel.timeout_seconds,
      .wants_stop = request.wants_stop,
      .stored = [] { note_for_job_script("progress"); }};
  if (fill_feature_cache(*cache, options, ranks)) cache_ = cache;
  return cache_ != nullptr;
}

uint64_t VideoSamples::cache_bytes(const Hardware& hardware) const {
  const auto [videos, images] = data_.value().media();
  return ((videos * own_.frames) + images) * feature_shape(hardware.precision).bytes();
}

uint64_t VideoSamples::caching_bytes(const Hardware& hardware) const {
  return bytes_of_row(hardware, 1, 0, std::max(frames_per_chunk(), own_.frames),
                      ImageModel::Keeps::Nothing);
}

}  // namespace phasor
