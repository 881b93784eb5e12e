#include "datasets/image/classification/prepare.h"
#include "launch/cli/command.h"
#include "launch/cli/commands/prepare_summary.h"

namespace phasor {
namespace {

class PrepareImages : public Command {
 public:
  std::vector<Argument> arguments() override {
    return {
        {"SRC", &options_.input.sources, "Folders, archives and files", true},
        {"--out DIR", &options_.out, "Output folder", true},
        {"--val-fraction X", &options_.val_fraction,
         "Fraction of training images to use for validation if the sources have no such split "
         "(default: 0.01, or 0 if they have a test split)"},
        {"--max-side N", &options_.max_side,
         "Downscale images to this longest side; 0 keeps sizes"},
        {"--quality N", &options_.quality, "JPEG quality of downscaled images"},
        {"--max-skipped N", &options_.max_skipped, "Undecodable images that may be skipped"},
        {"--labels FILE", &options_.input.labels, "A CSV file of image names and their classes"},
        {"--image-field NAME", &options_.input.image_field, "Parquet column of images"},
        {"--label-field NAME", &options_.input.label_field, "Parquet column of labels"},
        {"--shard-bytes N", &options_.shard_bytes, "Bytes of images per shard; 0 is automatic"},
        {"--threads N", &options_.threads, "Threads per rank; 0 uses all cores"},
        {"--json", &json_, "Print the summary as JSON"}};
  }

  std::string footer() const override {
    return "Reads class folders, the ILSVRC tars with their devkit, Kaggle's ImageNet, "
           "Tiny-ImageNet, Parquet, WebDataset, CIFAR's binary version and IDX files. Tar and zip "
           "files need no unpacking.\n"
           "If it is interrupted, the same command resumes.";
  }

  int run(const Communicator& world) override {
    prepare_images(options_, world);
    print_prepared(options_.out, json_, world);
    return kExitDone;
  }

 private:
  PrepareImagesOptions options_;
  bool json_ = false;
};

const CommandRegistration<PrepareImages> registration("prepare images",
                                                      "Check and shuffle images into shards");

}  // namespace
}  // namespace phasor
