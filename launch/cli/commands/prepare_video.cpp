#include "datasets/video/prepare.h"
#include "launch/cli/command.h"
#include "launch/cli/commands/prepare_summary.h"

namespace phasor {
namespace {

class PrepareVideo : public Command {
 public:
  std::vector<Argument> arguments() override {
    return {
        {"SRC", &options_.sources, "Annotation files, folders of them, or one mixture.toml", true},
        {"--out DIR", &options_.out, "Output folder", true},
        {"--image-root DIR", &options_.image_root,
         "Root of image paths (default: the annotation's folder)"},
        {"--video-root DIR", &options_.video_root, "The same for videos"},
        {"--frames N", &options_.frames, "Evenly spaced frames to store per video"},
        {"--side N", &options_.side, "Downscale to this shorter side"},
        {"--quality N", &options_.quality, "JPEG quality of frames and downscaled images"},
        {"--folder-fps X", &options_.folder_fps, "Frame rate of a folder of frames"},
        {"--subset N", &options_.subset, "Take a random subset of N records"},
        {"--val-fraction X", &options_.val_fraction,
         "Fraction to use for validation if the sources have no such split; 1 takes all"},
        {"--seed N", &options_.seed, "Random seed for subsets, repeats and the validation split"},
        {"--max-skipped N", &options_.max_skipped, "Unusable records that may be skipped"},
        {"--shard-frames N", &options_.shard_frames, "Frames per shard; 0 is automatic"},
        {"--threads N", &options_.threads, "Threads per rank; 0 uses all cores"},
        {"--json", &json_, "Print the summary as JSON"}};
  }

  std::string footer() const override {
    return R"(Reads LLaVA's records from a JSON list or JSON Lines (plain, gzip, zstd):
  {"video": "a.mp4",
   "conversations": [{"from": "human", "value": "<video>\nWhy?"},
                     {"from": "gpt", "value": "Because."}]}
)"
           "It also reads the formats of LLaMA-Factory, TRL and ms-swift: messages, Alpaca, prompt "
           "and completion. A mixture has a table [sets.NAME] for each data set, with the keys "
           "annotations, image_root, video_root, folder_fps, subset or subset_fraction, weight and "
           "split.\n"
           "If it is interrupted, the same command resumes.";
  }

  int run(const Communicator& world) override {
    prepare_video(options_, world);
    print_prepared(options_.out, json_, world);
    return kExitDone;
  }

 private:
  PrepareVideoOptions options_;
  bool json_ = false;
};

const CommandRegistration<PrepareVideo> registration(
    "prepare video", "Write conversations and their video frames to shards");

}  // namespace
}  // namespace phasor
