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
    return {{"--out", &out_, "The folder to write", true},
            {"--task", &task_, "text, image, video, segment or detect"},
            {"--seed", &seed_, "Chooses the samples"},
            {"--samples,--documents", &samples_,
             fmt::format(
                 "Training documents of 1,001 tokens ({}), images ({}), videos ({}) or scenes ({})",
                 SyntheticOptions().documents, SyntheticImageOptions().images,
                 MovingShapesOptions().videos, SyntheticSceneOptions().images)},
            {"--frames", &frames_, fmt::format("Of each video ({})", MovingShapesOptions().frames)},
            {"--side", &side_,
             fmt::format("Of a video's frames, in pixels ({})", MovingShapesOptions().side)},
            {"--json", &json_, "Print the summary as JSON"}};
  }

  std::string footer() const override {
    return "text: each random word is followed by its copy: kdbp=kdbp amcc=amcc\n"
           "image: a blue square is above, below, left or right of a red one\n"
           "video: a shape moves and changes colour; questions ask for direction, order and place\n"
           "segment, detect: discs, squares and triangles, with their masks or their boxes";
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
      const MovingShapesOptions usual;
      prepare_moving_shapes({out_, seed, samples_.value_or(usual.videos),
                             frames_.value_or(usual.frames), side_.value_or(usual.side)},
                            world);
    } else if (task_ == "segment" || task_ == "detect") {
      prepare_synthetic_scenes(
          {out_, task_, seed, samples_.value_or(SyntheticSceneOptions().images)}, world);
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
