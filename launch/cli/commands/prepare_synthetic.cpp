#include "datasets/image/classification/synthetic.h"
#include "datasets/image/dense/synthetic.h"
#include "datasets/prepare/options.h"
#include "datasets/text/synthetic.h"
#include "datasets/video/chat/moving_shapes.h"
#include "launch/cli/command.h"
#include "launch/cli/commands/prepare_summary.h"
#include "platform/core/error.h"

namespace phasor {
namespace {

class PrepareSynthetic : public Command {
 public:
  std::vector<Argument> arguments() override {
    return {{"--out DIR", &out_, "Output folder", true},
            {"--task TASK", &task_, "text, image, video, segment or detect", false,
             [] { return Words{"text", "image", "video", "segment", "detect"}; }},
            {"--seed N", &seed_, "Random seed"},
            {"--samples,--documents N", &samples_,
             fmt::format("Training samples (default: {} documents of 1,001 tokens, {} images, {} "
                         "videos, or {} images with masks or boxes)",
                         SyntheticOptions().documents, SyntheticImageOptions().images,
                         MovingShapesOptions().videos, SyntheticDenseOptions().images)},
            {"--frames N", &frames_,
             fmt::format("Frames per video (default: {})", MovingShapesOptions().frames)},
            {"--side N", &side_,
             fmt::format("Frame size in pixels (default: {})", MovingShapesOptions().side)},
            {"--json", &json_, "Print the summary as JSON"}};
  }

  std::string footer() const override {
    return "text: each random word is followed by its copy: kdbp=kdbp amcc=amcc\n"
           "image: a blue square is above, below, left or right of a red one\n"
           "video: questions on the direction, colours and place of a moving shape\n"
           "segment, detect: discs, squares and triangles, with masks or boxes";
  }

  int run(const Communicator& world) override {
    check_range("--seed", seed_, 0);
    const auto seed = static_cast<uint64_t>(seed_);
    if (task_ != "video" && (frames_ || side_)) fail("--frames and --side are for --task video");
    if (task_ == "text") {
      prepare_synthetic({out_, seed, samples_.value_or(SyntheticOptions().documents)}, world);
    } else if (task_ == "image") {
      prepare_synthetic_images({out_, seed, samples_.value_or(SyntheticImageOptions().images)},
                               world);
    } else if (task_ == "video") {
      const MovingShapesOptions defaults;
      prepare_moving_shapes({out_, seed, samples_.value_or(defaults.videos),
                             frames_.value_or(defaults.frames), side_.value_or(defaults.side)},
                            world);
    } else if (task_ == "segment" || task_ == "detect") {
      prepare_synthetic_dense(
          {out_, task_, seed, samples_.value_or(SyntheticDenseOptions().images)}, world);
    } else {
      fail("--task {}: expected text, image, video, segment or detect", task_);
    }
    print_prepared(out_, json_, world);
    return kExitDone;
  }

 private:
  std::string out_;
  int64_t seed_ = 0;
  std::string task_ = "text";
  std::optional<int64_t> samples_;
  std::optional<int64_t> frames_;
  std::optional<int64_t> side_;
  bool json_ = false;
};

const CommandRegistration<PrepareSynthetic> registration("prepare synthetic",
                                                         "Generate a small data set for any task");

}  // namespace
}  // namespace phasor
