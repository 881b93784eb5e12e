#include "datasets/image/dense/coco_folders.h"
#include "datasets/image/dense/mask_folders.h"
#include "launch/cli/command.h"
#include "launch/cli/commands/prepare_summary.h"

namespace phasor {
namespace {

class PrepareScenes : public Command {
 public:
  std::vector<Argument> arguments() final {
    std::vector<Argument> all = own_arguments();
    all.insert(all.begin() + 1, {"--out", &out_, "The folder to write", true});
    all.insert(all.end(), {{"--val-fraction", &options_.val_fraction,
                            "The share of the training images to hold out when the sources have no "
                            "validation split; by default 0.01, or 0 beside a test split"},
                           {"--max-skipped", &options_.max_skipped,
                            "How many faulty images, masks or annotations may be left out"},
                           {"--threads", &options_.threads, "Threads per rank; 0 takes all cores"},
                           {"--json", &json_, "Print the summary as JSON"}});
    return all;
  }

  int run(const Communicator& world) final {
    options_.out = out_;
    prepare_scenes([&] { return survey({sources_.begin(), sources_.end()}, out_); }, options_,
                   world);
    print_prepared(out_, json_, world);
    return kExitDone;
  }

 protected:
  /// From the sources on.
  virtual std::vector<Argument> own_arguments() = 0;
  virtual SceneSurvey survey(const std::vector<fs::path>& sources, const fs::path& out) const = 0;

  std::vector<std::string> sources_;

 private:
  PrepareScenesOptions options_;
  std::string out_;
  bool json_ = false;
};

class PrepareAde20k final : public PrepareScenes {
 public:
  std::string footer() const override {
    return "A mask is a PNG of grey values or palette indices, with its image's path and name.\n"
           "Folders named for validation or testing are those splits.\n"
           "After a kill, the same command continues.";
  }

 private:
  std::vector<Argument> own_arguments() override {
    return {
        {"SRC", &sources_, "ADEChallengeData2016, or a folder of images and one of masks", true},
        {"--labels", &labels_, "The masks' values that are classes, as in 0-20 or 7,8,11-13"},
        {"--ignore", &ignore_,
         "The values to ignore; by default 0 and 255 unless they are classes"},
        {"--names", &names_, "A text file with the name of a class on each line"}};
  }

  SceneSurvey survey(const std::vector<fs::path>& sources, const fs::path& out) const override {
    return survey_mask_folders({sources, labels_, ignore_, names_}, out);
  }

  std::string labels_;
  std::string ignore_;
  std::string names_;
};

class PrepareCoco final : public PrepareScenes {
 public:
  std::string footer() const override {
    return "A file named for validation or testing is that split.\n"
           "After a kill, the same command continues.";
  }

 private:
  std::vector<Argument> own_arguments() override {
    return {{"SRC", &sources_, "COCO's folder, or annotation files in its format", true},
            {"--images", &images_, "The images' folder, if it is not near the annotations"}};
  }

  SceneSurvey survey(const std::vector<fs::path>& sources, const fs::path& out) const override {
    return survey_coco(sources, images_, out);
  }

  std::string images_;
};

const CommandRegistration<PrepareAde20k> masks(
    "prepare ade20k", "Check images and their masks, and write them to shards");
const CommandRegistration<PrepareCoco> boxes(
    "prepare coco", "Check images and their boxes, and write them to shards");

}  // namespace
}  // namespace phasor
