#include "launch/arena/battery.h"

#include "datasets/diagnostic/prepare.h"
#include "datasets/image/classification/synthetic.h"
#include "datasets/text/synthetic.h"
#include "datasets/video/chat/moving_shapes.h"
#include "platform/core/text.h"

namespace phasor {
namespace {

RankedMetric in_percent(std::string name, std::string title, double scale = 1) {
  return {std::move(name), std::move(title), 0.5, 1, scale};
}

RankedMetric in_nats(std::string name, std::string title) {
  return {std::move(name), std::move(title), 0.002, 3};
}

Battery text_battery(const std::string& size) {
  Battery battery{.stages = {{.name = "language",
                              .config = "arena/language-" + size,
                              .metrics = {in_nats("loss", "language")},
                              .least_evaluation = "eval.tokens=0",
                              .takes_data = true}},
                  .default_rivals = {"rope", "alibi", "fox", "none"},
                  .all_rivals = split(
                      "rope alibi fox none cable carope cope fire kerple learned logn path pope "
                      "rotary selective_rope self_extend sinusoidal stick_breaking t5 window "
                      "xpos",
                      ' ')};
  if (size == "cpu") {
    battery.stages[0].generate = [](const fs::path& out, const Communicator& world) {
      prepare_synthetic({.out = out, .documents = 8000}, world);
    };
  }
  for (const std::string kind :
       {"mqar", "flip_flop", "selective_copy", "copy", "indirect_indexing", "parity"}) {
    battery.stages.push_back({kind,
                              "arena/" + kind,
                              {in_percent("target_accuracy:standard", kind, 100)},
                              "eval.split=val",
                              [kind](const fs::path& out, const Communicator& world) {
                                prepare_diagnostic({.out = out, .kind = kind, .samples = 30'000},
                                                   world);
                              }});
  }
  return battery;
}

Battery image_battery(const std::string& size, bool has_data) {
  Battery battery{
      .default_rivals = {"learned", "rope_axial", "rope_mixed", "none"},
      .all_rivals = split("learned rope_axial rope_mixed none alibi comrope liere lookhere rollpe "
                          "rollpe_continuous rollpe_multiplexed rope_dinov3 rope_golden rpb "
                          "sinusoidal",
                          ' ')};
  if (has_data || size != "cpu") {
    battery.stages.push_back({.name = "images",
                              .config = "arena/images-" + size,
                              .metrics = {in_percent("top1", "images")},
                              .least_evaluation = "eval.images=0",
                              .takes_data = true});
  }
  battery.stages.push_back({"squares",
                            "arena/squares",
                            {in_percent("top1", "squares")},
                            "eval.images=0",
                            [](const fs::path& out, const Communicator& world) {
                              prepare_synthetic_images({.out = out}, world);
                            }});
  return battery;
}

Battery video_battery(const std::string& size) {
  Battery battery{.default_rivals = {"rope", "rope_3d", "vrope", "none"},
                  .all_rivals = split("rope rope_3d vrope none alibi fox mrope_interleaved rope_2d "
                                      "rope_compact rope_share videorope",
                                      ' ')};
  if (size != "cpu") {
    battery.stages = {{.name = "captions",
                       .config = "arena/captions-" + size,
                       .least_evaluation = "eval.records=0"},
                      {.name = "instructions",
                       .config = "arena/instructions-" + size,
                       .metrics = {in_nats("answer_loss", "instructions"),
                                   in_percent("benchmark_mean", "benchmarks")},
                       .takes_data = true,
                       .continues = true}};
  }
  for (const std::string name : {"shapes", "needle"}) {
    battery.stages.push_back(
        {name,
         "arena/" + name,
         {in_percent("valid_answers_by_frames", name)},
         "eval.records=0",
         [needle = name == "needle"](const fs::path& out, const Communicator& world) {
           prepare_moving_shapes({.out = out, .frames = needle ? 12 : 16, .needle = needle}, world);
         }});
  }
  return battery;
}

}  // namespace

Battery battery_for(const std::string& task, const std::string& size, bool has_data) {
  Battery battery = task == "text"    ? text_battery(size)
                    : task == "image" ? image_battery(size, has_data)
                                      : video_battery(size);
  battery.task = task;
  battery.size = size;
  return battery;
}

}  // namespace phasor
