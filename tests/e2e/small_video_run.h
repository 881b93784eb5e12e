#pragma once

#include "datasets/video/chat/moving_shapes.h"
#include "launch/trainer/config/run_config.h"
#include "tests/e2e/job.h"
#include "tests/e2e/small_run.h"

namespace phasor::test {

/// 60 records of moving shapes and 6 held out; 12 steps of 7, with dropout and a frozen tower.
struct SmallVideoRun : SmallRun {
  SmallVideoRun() {
    prepare_moving_shapes({.out = path() / "shapes", .videos = 20});
    write("small.toml", R"(task = "video"
data = { path = "shapes", frames = 4, sequence_length = 64 }
model = { preset = "llama-tiny", layers = 2, heads = 2, key_heads = 1, width = 32, dropout = 0.1 }
tower.data.image_size = 24
tower.model = { layers = 2, heads = 2, width = 16, patch_size = 8, layer_scale = 0 }
encoding.name = "vrope"
train = { steps = 12, global_batch = 7, micro_batch = 3, device = "cpu", threads = 1, frozen = ["tower"] }
optimizer.lr = 0.01
log.every = 1
)");
  }

  RunConfig config(const Arguments& settings = {}) const {
    return read_run_config(path() / "small.toml", settings);
  }
};

}  // namespace phasor::test
