#pragma once

#include "checkpoints/checkpoint.h"
#include "datasets/image/classification/synthetic.h"
#include "tests/e2e/small_run.h"

namespace phasor::test {

/// 45 synthetic images and 5 held out, so that an epoch ends inside step 7; 20 steps of 7 with
/// every kind of randomness.
struct SmallImageRun : SmallRun {
  explicit SmallImageRun(bool swin = false) {
    prepare_synthetic_images({.out = path() / "squares", .images = 45});
    write("small.toml", fmt::format(R"(task = "image"
data = {{ path = "squares", image_size = 24 }}
model = {{ {}, heads = 2, width = 16, patch_size = 4, layer_scale = 0.1, drop_path = 0.2, dropout = 0.1 }}
encoding.name = "rope_mixed+rpb+learned"
augment = {{ repeats = 3, three_augment = true, rand_augment = 2, colour_jitter = 0.3, erase = 0.5, mixup = 0.8, cutmix = 1 }}
train = {{ steps = 20, global_batch = 7, micro_batch = 3, device = "cpu", threads = 1 }}
optimizer = {{ name = "lamb", lr = 0.01, layer_decay = 0.8, average = 0.9 }}
log.every = 1
)",
                                    swin ? R"(preset = "swin-tiny", depths = [2, 1], window = 3)"
                                         : R"(preset = "vit-tiny", layers = 2)"));
  }

  NamedTensors stored(const std::string& run, int64_t step,
                      const std::string& group = "model") const {
    return read_checkpoint(checkpoint(run, step), {group}).groups.at(group);
  }
};

}  // namespace phasor::test
