#include "datasets/image/classification/prepare.h"
#include "launch/cli/command.h"
#include "launch/cli/commands/prepare_summary.h"

namespace phasor {
namespace {

class PrepareImages : public Command {
 public:
  std::vector<Argument> arguments() override {
    return {{"SRC", &sources_, "Folders, archives and files", true},
            {"--out", &out_, "The folder to write", true},
            {"--val-fraction", &options_.val_fraction,
             "The share of the training images to hold out when the sources have no validation "
             "split; by default 0.01, or 0 beside a test split"},
            {"--max-side", &options_.max_side,
             "Shrink larger images to this longest side; 0 keeps every size"},
            {"--quality", &options_.quality, "The JPEG quality of shrunk images"},
            {"--max-skipped", &options_.max_skipped, "How many undecodable images may be left out"},
            {"--labels", &labels_, "A CSV file of image names and their classes"},
            {"--image-field", &options_.input.image_field, "The Parquet column of images"},
            {"--label-field", &options_.input.label_field, "The Parquet column of classes"},
            {"--shard-bytes", &options_.shard_bytes,
             "Bytes of images per shard; 0 chooses by the size of the sources"},
            {"--threads", &options_.threads, "Threads per rank; 0 takes all cores"},
            {"--json", &json_, "Print the summary as JSON"}};
  }

  std::string footer() const override {
    return "Reads class folders, the ILSVRC tars with their devkit, Kaggle's ImageNet, "
           "Tiny-ImageNet,\n"
           "Parquet, WebDataset, CIFAR's binary version and IDX files. Tar and zip files need no "
           "unpacking.\n"
           "After a kill, the same command continues.";
  }

  int run(const Communicator& world) override {
    options_.input.sources.assign(sources_.begin(), sources_.end());
    options_.input.labels = labels_;
    options_.out = out_;
    prepare_images(options_, world);
    print_prepared(out_, json_, world);
    return kExitDone;
  }

 private:
  PrepareImagesOptions options_;
  std::vector<std::string> sources_;
  std::string labels_;
  std::string out_;
  bool json_ = false;
};

const CommandRegistration<PrepareImages> registration("prepare images",
                                                      "Check and shuffle images into shards");

}  // namespace
}  // namespace phasor
