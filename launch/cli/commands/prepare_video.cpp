#include "datasets/video/prepare.h"
#include "launch/cli/command.h"
#include "launch/cli/commands/prepare_summary.h"

namespace phasor {
namespace {

class PrepareVideo : public Command {
 public:
  std::vector<Argument> arguments() override {
    return {
        {"SRC", &sources_, "Annotation files, folders of them, or one mixture.toml", true},
        {"--out", &out_, "The folder to write", true},
        {"--image-root", &image_root_,
         "Where the paths of images start; by default, beside their annotation file"},
        {"--video-root", &video_root_, "The same for videos"},
        {"--frames", &options_.frames, "Evenly spaced frames to store of each video"},
        {"--side", &options_.side, "Shrink frames and images to this shorter side"},
        {"--quality", &options_.quality, "The JPEG quality of frames and shrunk images"},
        {"--folder-fps", &options_.folder_fps, "Frames a second, of a folder of frames"},
        {"--subset", &options_.subset, "Take only this many records, chosen by the seed"},
        {"--val-fraction", &options_.val_fraction,
         "The share to hold out when the sources have no validation split; 1 takes all"},
        {"--seed", &options_.seed, "Chooses subsets, repeats and the held-out records"},
        {"--max-skipped", &options_.max_skipped, "How many unusable records may be left out"},
        {"--shard-frames", &options_.shard_frames, "Frames per shard; 0 chooses by their number"},
        {"--threads", &options_.threads, "Threads per rank; 0 takes all cores"},
        {"--json", &json_, "Print the summary as JSON"}};
  }

  std::string footer() const override {
    return "Reads LLaVA's records from a JSON list or JSON Lines (plain, gzip, zstd):\n"
           R"(  {"video": "a.mp4", "conversations": [{"from": "human", "value": "<video>\nWhy?"},)"
           "\n"
           R"(                                       {"from": "gpt", "value": "Because."}]})"
           "\n"
           "Also those of LLaMA-Factory, TRL and ms-swift: messages, Alpaca, prompt and "
           "completion.\n"
           "A mixture has a table [sets.NAME] for each data set, with the keys annotations,\n"
           "image_root, video_root, folder_fps, subset or subset_fraction, weight and split.\n"
           "After a kill, the same command continues.";
  }

  int run(const Communicator& world) override {
    options_.sources.assign(sources_.begin(), sources_.end());
    options_.image_root = image_root_;
    options_.video_root = video_root_;
    options_.out = out_;
    prepare_video(options_, world);
    print_prepared(out_, json_, world);
    return kExitDone;
  }

 private:
  PrepareVideoOptions options_;
  std::vector<std::string> sources_;
  std::string image_root_;
  std::string video_root_;
  std::string out_;
  bool json_ = false;
};

const CommandRegistration<PrepareVideo> registration(
    "prepare video", "Store conversations and the frames of their videos in shards");

}  // namespace
}  // namespace phasor
