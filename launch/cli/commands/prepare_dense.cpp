#include "datasets/image/dense/readers.h"
#include "launch/cli/command.h"
#include "launch/cli/commands/prepare_summary.h"

namespace phasor {
namespace {

class PrepareDense : public Command {
 public:
  std::vector<Argument> arguments() final {
    std::vector<Argument> all = own_arguments();
    all.insert(all.begin() + 1, {"--out DIR", &options_.out, "Output folder", true});
    all.insert(all.end(), {{"--val-fraction X", &options_.val_fraction,
                            "Fraction of training images to use for validation if the sources have "
                            "no such split (default: 0.01, or 0 if they have a test split)"},
                           {"--max-skipped N", &options_.max_skipped,
                            "Faulty images, masks or annotations that may be skipped"},
                           {"--threads N", &options_.threads, "Threads per rank; 0 uses all cores"},
                           {"--json", &json_, "Print the summary as JSON"}});
    return all;
  }

  int run(const Communicator& world) final {
    prepare_dense([&] { return survey(options_.out); }, options_, world);
    print_prepared(options_.out, json_, world);
    return kExitDone;
  }

 protected:
  /// The first is SRC.
  virtual std::vector<Argument> own_arguments() = 0;
  virtual DenseScan survey(const fs::path& out) const = 0;

  std::vector<fs::path> sources_;

 private:
  PrepareDenseOptions options_;
  bool json_ = false;
};

class PrepareAde20k final : public PrepareDense {
 public:
  std::string footer() const override {
    return "A mask is a PNG of grey values or palette indices, with its image's path and name. "
           "Folders named for validation or testing are those splits.\n"
           "If it is interrupted, the same command resumes.";
  }

 private:
  std::vector<Argument> own_arguments() override {
    return {
        {"SRC", &sources_, "ADEChallengeData2016, or a folder of images and one of masks", true},
        {"--labels LIST", &labels_, "Mask values that are classes, such as 0-20 or 7,8,11-13"},
        {"--ignore LIST", &ignore_,
         "Mask values to ignore (default: 0 and 255, unless they are classes)"},
        {"--names FILE", &names_, "A text file with one class name per line"}};
  }

  DenseScan survey(const fs::path& out) const override {
    return scan_mask_folders({sources_, labels_, ignore_, names_}, out);
  }

  std::string labels_;
  std::string ignore_;
  std::string names_;
};

class PrepareCoco final : public PrepareDense {
 public:
  std::string footer() const override {
    return "A file named for validation or testing is that split.\n"
           "If it is interrupted, the same command resumes.";
  }

 private:
  std::vector<Argument> own_arguments() override {
    return {{"SRC", &sources_, "COCO's folder, or annotation files in its format", true},
            {"--images DIR", &images_, "The images' folder, if it is not near the annotations"}};
  }

  DenseScan survey(const fs::path& out) const override { return scan_coco(sources_, images_, out); }

  std::string images_;
};

const CommandRegistration<PrepareAde20k> masks("prepare ade20k",
                                               "Write images and segmentation masks to shards");
const CommandRegistration<PrepareCoco> boxes("prepare coco",
                                             "Write images and bounding boxes to shards");

}  // namespace
}  // namespace phasor
