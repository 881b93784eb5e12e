#include <bit>

#include "launch/run/run_config.h"
#include "launch/tasks/image/class_match.h"
#include "launch/tasks/image/image_evaluation.h"
#include "launch/tasks/image/image_task.h"
#include "launch/tasks/stored_vision.h"
#include "platform/core/log.h"
#include "platform/core/text.h"

namespace phasor {
namespace {

using Keeps = ImageModel::Keeps;

class ImageWorkload final : public Workload {
 public:
  explicit ImageWorkload(const RunConfig& config)
      : config_(config),
        own_(config.of<ImageSettings>()),
        data_(config.task.data_path),
        split_(evaluation_split(config, data_->splits())) {
    make_model(data_->classes());
    if (split_.empty() && own_.eval.images > 0)
      log::warn("{} holds no held-out images, so nothing is evaluated", config.task.data_path);
  }

  ImageWorkload(const RunConfig& config, const StoredModel& stored)
      : config_(config), own_(config.of<ImageSettings>()) {
    make_model(classes_of(stored));
  }

  Model& model() const override { return *model_; }
  std::string data_fingerprint() const override { return data_ ? data_->fingerprint() : ""; }
  Splits splits() const override { return data_ ? data_->splits() : Splits(); }

  std::shared_ptr<SampleSource> training_samples() const override {
    return data_->training_samples(own_.images, own_.augment, config_.task.seed,
                                   model_->tokens(own_.images.size()));
  }

  int64_t repeats() const override { return own_.augment.repeats; }
  void move_data(const fs::path& copy) override { data_.emplace(copy); }

  std::unique_ptr<Task> objective() const override {
    return std::make_unique<ImageTask>(*model_, own_, config_.task.seed,
                                       config_.parallel.recompute);
  }

  int64_t default_micro_batch(const Hardware& hardware) const override {
    return fitting_micro_batch(hardware.device, hardware.precision);
  }

  uint64_t activation_bytes(const Hardware& hardware, int64_t micro_batch) const override {
    return micro_batch * model_->activation_bytes(
                             own_.images.size(), hardware.precision,
                             config_.parallel.recompute ? Keeps::Inputs : Keeps::Activations);
  }

  uint64_t sample_bytes() const override { return 3 * own_.images.size().area(); }

  uint64_t evaluation_bytes(const Hardware& hardware, int64_t micro_batch,
                            Evaluation::Occasion occasion) const override {
    if (micro_batch == 0) micro_batch = default_micro_batch(hardware);
    uint64_t most = 0;
    for (const int64_t resolution : resolutions_on(occasion, own_, *model_)) {
      const Extent size = own_.size_at(resolution);
      if (model_->refuses(size)) continue;
      const int64_t images = std::min(eval_images(), micro_batch_at(*model_, size, micro_batch));
      const uint64_t each = model_->activation_bytes(size, hardware.precision, Keeps::Nothing);
      const uint64_t watched = own_.eval.attention_images > 0 ? model_->watched_bytes(size) : 0;
      const uint64_t loaded =
          samples_in_tour(eval_images(), images, config_.train.workers) * 3 * size.area();
      most = std::max(most, loaded + std::max(images * each, each + watched));
    }
    return most;
  }

  Json describe() const override {
    const auto [rows, columns] = own_.images.size();
    return {{"classes", data_->classes().count()},
            {"image_size", {rows, columns}},
            {"eval_images", eval_images()},
            {"unit", "images"},
            {"data", fmt::format("images at {} by {}, {} classes; evaluates on {} images", rows,
                                 columns, data_->classes().count(),
                                 format_count(static_cast<double>(eval_images())))}};
  }

  void label(Checkpoint& checkpoint) const override {
    checkpoint.files[ClassMap::kFile] = data_->classes().text();
  }

  std::set<std::string> check_start(const StoredModel& stored,
                                    const Config& theirs) const override {
    check_vision_start(config_.config, theirs, stored.folder);
    const ClassMap before = classes_of(stored);
    const std::string difference = data_->classes().difference_from(before);
    if (difference.empty() && !before.is_none()) return {};
    log::info("the head starts afresh, since {}",
              before.is_none() ? "the model had no classifier" : "the data has " + difference);
    return {"head.weight", "head.bias"};
  }

  bool evaluates() const override { return eval_images() > 0; }

  Json open_evaluation(const StoredModel& stored) override {
    classes_of(stored).require_classifier(stored.folder);
    data_.emplace(config_.required_data_path());
    split_ = evaluation_split(config_, *this, stored);
    check_held_out(config_.config, own_.eval.images, split_);
    classes_ = match_classes(*data_, split_, stored, config_.config);
    const int64_t scored = std::ssize(classes_) - std::ranges::count(classes_, -1);
    if (const int64_t all = classes_of(stored).count(); scored < all)
      log::info("the data has {} of the model's {} classes, and is scored among those", scored,
                all);
    return {{"data", data_fingerprint()}};
  }

  Json evaluate(const Evaluation& evaluation, const Communicator& ranks) const override {
    Evaluation sized = evaluation;
    if (sized.micro_batch == 0)
      sized.micro_batch = fitting_micro_batch(model_->parameters().device(), model_->precision());
    return ImageEvaluator{*model_,
                          *data_,
                          own_,
                          sized,
                          evaluation.split.value_or(split_),
                          classes_,
                          static_cast<int>(config_.train.workers),
                          ranks}();
  }

  Merit merit() const override {
    return {"top1", "images", [](double top1) { return 100 - top1; },
            [](const Json& result) {
              return fmt::format("held-out loss {:.4f}, top-1 {:.2f}%, top-5 {:.2f}%",
                                 number_in(result, "loss"), number_in(result, "top1"),
                                 number_in(result, "top5"));
            }};
  }

 private:
  void make_model(const ClassMap& classes) {
    model_ = make_image_model(own_.model, classes.count(), own_.images.size(), config_.encoding,
                              config_.config);
  }

  int64_t eval_images() const {
    return split_.empty() ? 0 : std::min(own_.eval.images, data_->images(split_));
  }

  int64_t fitting_micro_batch(at::Device device, at::ScalarType precision) const {
    const uint64_t budget = uint64_t{device.is_cuda() ? 16U : 1U} << 30;
    const uint64_t images =
        budget / model_->activation_bytes(own_.images.size(), precision, Keeps::Activations);
    return static_cast<int64_t>(std::bit_floor(std::clamp<uint64_t>(images, 1, 1024)));
  }

  const RunConfig& config_;
  const ImageSettings& own_;
  std::optional<ImageDataset> data_;
  std::string split_;
  std::vector<int64_t> classes_;  ///< See `ImageEvaluator`.
  std::unique_ptr<ImageModel> model_;
};

}  // namespace

std::unique_ptr<Workload> ImageSettings::open(const RunConfig& config,
                                              const StoredModel* stored) const {
  return stored != nullptr ? std::make_unique<ImageWorkload>(config, *stored)
                           : std::make_unique<ImageWorkload>(config);
}

}  // namespace phasor
