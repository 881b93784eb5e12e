#include <bit>

#include "launch/tasks/image/class_match.h"
#include "launch/tasks/image/image_evaluation.h"
#include "launch/tasks/image/image_objective.h"
#include "launch/tasks/stored_vision.h"
#include "launch/trainer/config/run_config.h"
#include "platform/core/log.h"
#include "platform/core/text.h"

namespace phasor {
namespace {

using Keeps = ImageModel::Keeps;

std::unique_ptr<ImageModel> make_classifier(const RunConfig& config, const ClassMap& classes) {
  const auto& own = config.of<ImageSettings>();
  return make_image_model(own.model, classes.count(), own.images.size(), config.encoding,
                          config.config);
}

class ImageEvaluator final : public Evaluator {
 public:
  /// For `classes`, see `ImageScorer`.
  ImageEvaluator(const RunConfig& config, const ImageModel& model,
                 std::shared_ptr<const ImageDataset> data, std::string split,
                 std::vector<int64_t> classes = {})
      : config_(config),
        own_(config.of<ImageSettings>()),
        model_(model),
        data_(std::move(data)),
        split_(std::move(split)),
        classes_(std::move(classes)) {}

  int64_t count() const {
    return split_.empty() ? 0 : std::min(own_.eval.images, data_->images(split_));
  }

  Json checksums() const override { return {{"data", data_->fingerprint()}}; }

  int64_t default_micro_batch(const Hardware& hardware) const override {
    const uint64_t budget = uint64_t{hardware.device.is_cuda() ? 16U : 1U} << 30;
    const uint64_t images = budget / model_.activation_bytes(own_.images.size(), hardware.precision,
                                                             Keeps::Activations);
    return static_cast<int64_t>(std::bit_floor(std::clamp<uint64_t>(images, 1, 1024)));
  }

  uint64_t peak_bytes(const Hardware& hardware, const Evaluation& evaluation) const override {
    uint64_t most = 0;
    for (const int64_t resolution : resolutions_on(evaluation.occasion, own_, model_)) {
      const Extent size = own_.size_at(resolution);
      if (model_.refuses(size)) continue;
      const int64_t images =
          std::min(count(), micro_batch_at(model_, size, evaluation.micro_batch));
      const uint64_t each = model_.activation_bytes(size, hardware.precision, Keeps::Nothing);
      const uint64_t watched = own_.eval.attention_images > 0 ? model_.watched_bytes(size) : 0;
      const uint64_t loaded =
          samples_in_eval_loop(count(), images, config_.train.workers) * 3 * size.area();
      most = std::max(most, loaded + std::max(images * each, each + watched));
    }
    return most;
  }

  Json evaluate(const Evaluation& evaluation, const Communicator& ranks) const override {
    const std::string split = evaluation.split.value_or(split_);
    const auto workers = static_cast<int>(config_.train.workers);
    return ImageScorer{model_, *data_, own_, evaluation, split, classes_, workers, ranks}();
  }

 private:
  const RunConfig& config_;
  const ImageSettings& own_;
  const ImageModel& model_;
  std::shared_ptr<const ImageDataset> data_;
  std::string split_;
  std::vector<int64_t> classes_;
};

class ImageTraining final : public TrainingTask {
 public:
  explicit ImageTraining(const RunConfig& config)
      : config_(config),
        own_(config.of<ImageSettings>()),
        data_(std::make_shared<ImageDataset>(config.task.data_path)),
        model_(make_classifier(config, data_->classes())),
        evaluator_(config, *model_, data_, evaluation_split(config, data_->splits())) {
    if (evaluator_.count() == 0 && own_.eval.images > 0)
      log::warn("{} holds no validation or test images, so nothing is evaluated",
                config.task.data_path);
  }

  Model& model() const override { return *model_; }
  TrainingData data() const override {
    const Extent size = own_.images.size();
    return {
        data_->fingerprint(), data_->splits(),
        data_->training_samples(own_.images, own_.augment, config_.task.seed, model_->tokens(size)),
        static_cast<uint64_t>(3 * size.area()), own_.augment.repeats};
  }
  void move_data(const fs::path& copy) override { *data_ = ImageDataset(copy); }
  std::unique_ptr<Objective> objective() const override {
    return std::make_unique<ImageObjective>(*model_, own_, config_.task.seed,
                                            config_.parallel.recompute);
  }
  const Evaluator* evaluator() const override {
    return evaluator_.count() > 0 ? &evaluator_ : nullptr;
  }

  int64_t default_micro_batch(const Hardware& hardware) const override {
    return evaluator_.default_micro_batch(hardware);
  }
  uint64_t activation_bytes(const Hardware& hardware, int64_t micro_batch) const override {
    return micro_batch * model_->activation_bytes(
                             own_.images.size(), hardware.precision,
                             config_.parallel.recompute ? Keeps::Inputs : Keeps::Activations);
  }

  Json describe() const override {
    const auto [rows, columns] = own_.images.size();
    return {{"classes", data_->classes().count()},
            {"image_size", {rows, columns}},
            {"eval_images", evaluator_.count()},
            {"unit", "images"},
            {"data", fmt::format("images at {} by {}, {} classes; evaluates on {} images", rows,
                                 columns, data_->classes().count(),
                                 format_count(static_cast<double>(evaluator_.count())))}};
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

 private:
  const RunConfig& config_;
  const ImageSettings& own_;
  std::shared_ptr<ImageDataset> data_;
  std::unique_ptr<ImageModel> model_;
  ImageEvaluator evaluator_;
};

}  // namespace

std::unique_ptr<TrainingTask> ImageSettings::open_training(const RunConfig& config) const {
  return std::make_unique<ImageTraining>(config);
}

std::unique_ptr<Model> ImageSettings::declare_model(const RunConfig& config,
                                                    const StoredModel& stored) const {
  return make_classifier(config, classes_of(stored));
}

std::unique_ptr<Evaluator> ImageSettings::open_evaluator(const RunConfig& config,
                                                         const StoredModel& stored,
                                                         const Model& declared) const {
  classes_of(stored).require_classifier(stored.folder);
  const auto data = std::make_shared<ImageDataset>(config.required_data_path());
  const std::string split = evaluation_split(config, data->splits(), data->fingerprint(), stored);
  check_validation_split(config.config, eval.images, split);
  const std::vector<int64_t> classes = match_classes(*data, split, stored, config.config);
  const int64_t scored = std::ssize(classes) - std::ranges::count(classes, -1);
  if (const int64_t all = classes_of(stored).count(); scored < all)
    log::info("the data has {} of the model's {} classes, and is scored among those", scored, all);
  return std::make_unique<ImageEvaluator>(config, dynamic_cast<const ImageModel&>(declared), data,
                                          split, classes);
}

}  // namespace phasor
