#pragma once

#include "datasets/image/dense/synthetic.h"
#include "tests/e2e/small_image_run.h"

namespace phasor::test {

/// 21 synthetic scenes and 2 held out; 8 steps of 5 with every kind of randomness.
struct SmallDenseRun : SmallImageRun {
  explicit SmallDenseRun(const std::string& head, bool swin = false) : SmallImageRun(swin) {
    const bool detects = head == "dino";
    const std::string task = detects ? "detect" : "segment";
    prepare_synthetic_dense({.out = path() / "scenes", .kind = task, .images = 21});
    fs::rename(path() / "small.toml", path() / "images.toml");
    const std::string sizes =
        "width = 8, heads = 2, queries = 6, encoder_layers = 1, decoder_layers = 2, "
        "encoder_mlp_width = 8, decoder_mlp_width = 8";
    write("head.toml",
          fmt::format(
              R"(task = "{}"
data = {{ path = "scenes", image_size = 28 }}
model = {{ head = "{}", drop_path = 0.2 }}
{}
train = {{ steps = 8, global_batch = 5, device = "cpu", threads = 1 }}
optimizer = {{ lr = 0.003, backbone_rate = 0.5, average = 0.9 }}
log.every = 1
)",
              task, head,
              detects
                  ? "dino = { denoising_pairs = 4, " + sizes + " }"
                  : "upernet = { width = 8, auxiliary_width = 4 }\nmask2former = { points = 32, " +
                        sizes + " }"));
    write(
        "small.toml",
        fmt::format(
            R"(extends = "head.toml"
model = {{ {}, heads = 2, width = 16, patch_size = 4 }}
encoding.name = "rope_mixed+rpb+learned"
)",
            swin
                ? R"(preset = "swin-tiny", depths = [2, 1, 1], window = 3)"
                : R"(preset = "vit-tiny", layers = 2, window = 3, global_layers = [1], pyramid_width = 8)"));
  }
};

}  // namespace phasor::test
